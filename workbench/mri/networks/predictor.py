"""The convolutions of one stage of the unrolled reconstruction.

Values are (frames, columns, rows, channels), since the long axis is quickest when it comes last.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.functional import pad

from workbench.core.device import has_fast_bfloat16

_FEATURES = 8


def _convolved(layer: nn.Conv3d, values: torch.Tensor, cyclic: bool) -> torch.Tensor:
    """Time is padded with the other end of a cycle, and otherwise with the first and last frames."""
    if layer.kernel_size[0] > 1:
        ends = (values[-1:], values[:1])
        values = torch.cat([ends[not cyclic], values, ends[cyclic]])
    return layer(values[None].movedim(-1, 1)).movedim(1, -1)[0]


def _pair(width: int, hidden: int, timed: bool) -> tuple[nn.Conv3d, nn.Conv3d]:
    """A convolution in the plane, and one along time and the undersampled axis."""
    second = (3, 1, 3) if timed else (1, 3, 3)
    return (
        nn.Conv3d(width, hidden, (1, 3, 3), padding=(0, 1, 1)),
        nn.Conv3d(hidden, width, second, padding=(0, second[1] // 2, 1)),
    )


class _Coarser(nn.Module):
    """The levels of a U-Net below one of `above` channels. Each has half the resolution of the last."""

    def __init__(self, above: int, widths: Sequence[int], timed: bool) -> None:
        super().__init__()
        width, *deeper = widths
        self.down, self.up = nn.Linear(4 * above, width), nn.Linear(width, 4 * above, bias=False)
        self.first, self.second = _pair(width, width, timed)
        self.below = _Coarser(width, deeper, timed) if deeper else None

    def forward(self, values: torch.Tensor, cyclic: bool) -> torch.Tensor:
        _, columns, rows, _ = values.shape
        even = pad(values, (0, 0, 0, rows % 2, 0, columns % 2)) if rows % 2 or columns % 2 else values
        blocks = even.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3)
        coarse = self.down(blocks.flatten(3))
        hidden = _convolved(self.first, coarse, cyclic).relu_()
        hidden = hidden if self.below is None else hidden + self.below(hidden, cyclic)
        found = self.up((coarse + _convolved(self.second, hidden, cyclic)).relu_())
        return found.view(blocks.shape).transpose(2, 3).reshape(even.shape)[:, :columns, :rows]


class Predictor(nn.Module):
    """A residual block whose state passes from stage to stage. Unless `timed`, each frame is on its own."""

    def __init__(self, width: int, coarse: Sequence[int], outputs: int, timed: bool = True) -> None:
        super().__init__()
        self.conv = nn.Conv3d(_FEATURES, width, (3 if timed else 1, 3, 3), padding=(0, 1, 1))
        self.overall = nn.Linear(width, width, bias=False)
        # Without coarser levels, the block's capacity has to lie at the full resolution.
        self.first, self.second = _pair(width, width if coarse else 2 * width, timed)
        self.below = _Coarser(width, coarse, timed) if coarse else None
        self.head = nn.Linear(width, outputs)
        nn.init.zeros_(self.head.bias)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(
        self, features: torch.Tensor, state: torch.Tensor | None, bias: torch.Tensor, cyclic: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The outputs and the new state. `bias` (channels,) is added to the first convolution."""
        # A GPU is quick enough in single precision, except to train on.
        trains_on_gpu = features.is_cuda and torch.is_grad_enabled() and torch.cuda.is_bf16_supported()
        halved = trains_on_gpu or has_fast_bfloat16(features.device)
        with torch.autocast("cuda" if trains_on_gpu else "cpu", torch.bfloat16, halved):
            seen = _convolved(self.conv, features, cyclic)
            seen = seen + bias.to(seen.dtype)
            seen = (seen if state is None else seen.add_(state)).relu_()
            mixed = seen + self.overall(seen.mean(dim=0))
            if self.below is not None:
                mixed = mixed + self.below(mixed, cyclic)
            news = _convolved(self.second, _convolved(self.first, mixed, cyclic).relu_(), cyclic)
            state = news if state is None else state + news
            return self.head(state), state
