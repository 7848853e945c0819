"""Between a scanner's own lines and the 256 x 256 grid that samplers and tasks work on."""

import torch

from workbench.core.filters import resize
from workbench.core.measurement import Measurement
from workbench.echo.sector import DEPTHS, LINES


def to_grid(frame: torch.Tensor) -> torch.Tensor:
    """(..., depths, lines) to (..., DEPTHS, LINES). A line fills just the columns that it covers."""
    depths, lines = frame.shape[-2:]
    return resize(
        resize(frame, (DEPTHS, lines), "area" if depths > DEPTHS else "bilinear"), (DEPTHS, LINES), "area"
    )


def measurement_on_grid(values: torch.Tensor, lines: torch.Tensor) -> Measurement:
    """`values` (depths, K) of the true `lines` (lines,). A column is the mean of the acquired lines in it."""
    frame = values.new_zeros(len(values), len(lines))
    frame[:, lines] = values
    covered = resize(lines[None].float(), (1, LINES), "area")[0]
    return Measurement(to_grid(frame) / torch.where(covered > 0, covered, 1.0), covered > 0)


def line_scores(pixel_map: torch.Tensor, lines: int) -> torch.Tensor:
    """(rows, columns) at any resolution to (`lines`,)."""
    columns = pixel_map.sum(dim=0, keepdim=True)
    return resize(columns, (1, lines), "area" if columns.shape[1] >= lines else "bilinear")[0]
