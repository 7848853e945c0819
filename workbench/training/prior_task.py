"""The frozen task's part in training the prior: it should read a reconstruction as it reads the full frame.

The task stays frozen, and no loss of its own training draws it toward the prior, so it remains a fair judge.
"""

from typing import Any, NamedTuple

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from workbench.core.device import constant
from workbench.core.filters import resize
from workbench.echo.landmarks import flipped_if
from workbench.echo.networks.close_up_net import FINEST, CascadeNet, CloseUpOutput, calipers_in_line
from workbench.echo.networks.landmark_net import LandmarkNet, LandmarkOutput, centre_of_mass, heatmaps
from workbench.echo.sector import GRID, Sector
from workbench.echo.window import Aim, Window, in_plane
from workbench.training.losses import CLOSE_UP_TARGET, heatmap_loss, length_errors
from workbench.training.prior_losses import ranked_score
from workbench.training.scans import Frames
from workbench.training.views import changed_sectors

_TASK_WEIGHT, _AIM_WEIGHT = 30.0, 2.0
_LARGE_ERROR = 0.06
"""Of LVID. Beyond it the loss grows as a logarithm, or a scan's first frames would drown the rest."""

Task = CascadeNet | LandmarkNet


class Read(NamedTuple):
    calipers: torch.Tensor
    """(batch, 4, 2) in cm."""
    overview: LandmarkOutput
    """Its heatmaps are flipped back for a mirrored scan."""
    overview_calipers: torch.Tensor
    window: Window
    close_up: CloseUpOutput | None


def read(task: Task, images: torch.Tensor, frames: Frames, aim: Aim, period: int, last: Read | None) -> Read:
    """As the loop's task reads, but for a batch of scans, and told which of them are mirrored.

    The overview looks once in a `period` of frames. In between, its look is taken from the `last` reading.
    """
    if last and isinstance(task, CascadeNet):
        output, calipers, window = last.overview, last.overview_calipers, last.window
    else:
        flip = frames.mirrored[:, None, None]
        overview = task.overview if isinstance(task, CascadeNet) else task
        output = overview(flipped_if(flip, resize(images, GRID, "area")))
        output = output._replace(heatmap_logits=flipped_if(flip[..., None], output.heatmap_logits))
        calipers = in_plane(frames.sector, centre_of_mass(heatmaps(output.heatmap_logits)))
        window = Window.around(aim.follow(calipers[:, ::3], output.view_logits[:, 0].sigmoid(), period))
    if isinstance(task, LandmarkNet):
        return Read(calipers, output, calipers, window, None)
    close = task.close_up(images, frames.sector, window)
    return Read(
        window.to_plane(calipers_in_line(heatmaps(close.heatmap_logits))), output, calipers, window, close
    )


def _judgements(reading: Read) -> torch.Tensor:
    """(batch, n) logits of the view, the mirroring and the valve."""
    close = [reading.close_up.long_axis_logit, reading.close_up.opening_logit] if reading.close_up else []
    return torch.stack([*reading.overview.view_logits.unbind(1), *close], dim=1)


def lvid(calipers: torch.Tensor) -> torch.Tensor:
    return (calipers[:, 2] - calipers[:, 1]).norm(dim=-1)


def task_losses(found: Read, reference: Read) -> dict[str, torch.Tensor]:
    """Each frame counts as far as the task takes the full frame for a long axis."""
    weight, size = reference.overview.view_logits[:, 0].sigmoid(), lvid(reference.calipers).clamp(min=2)
    lengths = length_errors(found.calipers, reference.calipers).abs() @ constant(
        (0.25, 1.0, 0.25), size.device
    )
    errors = (lengths + 0.15 * (found.calipers - reference.calipers).norm(dim=-1).mean(dim=1)) / size
    wanted, given = (
        each.overview.heatmap_logits.flatten(2).log_softmax(dim=2) for each in (reference, found)
    )
    maps = (wanted.clamp(min=-30).exp() * (wanted - given)).sum(dim=2).mean(dim=1)
    if found.close_up:
        places = found.window.from_plane(reference.calipers).clamp(-1, 1)
        maps = maps + heatmap_loss(found.close_up.heatmap_logits, places, CLOSE_UP_TARGET)
    # The window follows the overview, and a window that is aimed elsewhere moves the calipers.
    astray = (found.overview_calipers - reference.overview_calipers)[:, ::3].norm(dim=-1).mean(dim=1) / size
    return {
        "aim": _AIM_WEIGHT * (weight * astray.clamp(max=0.5)).mean(),
        "task": _TASK_WEIGHT * _LARGE_ERROR * (weight * (errors / _LARGE_ERROR).log1p()).mean(),
        "heatmaps": 0.01 * _TASK_WEIGHT * (weight * maps).mean(),
        "view": 0.5 * binary_cross_entropy_with_logits(_judgements(found), _judgements(reference).sigmoid()),
    }


def drawn_lvid_loss(
    task: CascadeNet, draws: torch.Tensor, sector: Sector, found: Read, reference: Read
) -> torch.Tensor:
    """So that the samples' LVID spreads as far as it errs. `draws` (2, n, *GRID) are of the first n scans."""
    count = draws.shape[1]

    def twice(values: Any) -> Any:
        return torch.cat([values[:count], values[:count]])

    window = Window(*map(twice, found.window))
    output = task.close_up(resize(draws.flatten(0, 1), FINEST), changed_sectors(sector, twice), window)
    first, second = lvid(window.to_plane(calipers_in_line(heatmaps(output.heatmap_logits)))).chunk(2)
    true, weight = lvid(reference.calipers[:count]), reference.overview.view_logits[:count, 0].sigmoid()
    return 5 * (weight * ranked_score(first, second, true) / true.clamp(min=2)).mean()
