"""The small U-Net that every shipped echo model is built from."""

from contextlib import nullcontext
from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import interpolate
from torch.nn.utils.fusion import fuse_conv_bn_weights

from workbench.core.device import mixed_precision
from workbench.core.model_store import Hidden


class Conv(nn.Module):
    """A convolution with batch normalisation, which `fuse` folds into it for inference."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.norm(self.conv(features))

    def fuse(self) -> None:
        if isinstance(norm := self.norm, nn.BatchNorm2d):
            # In place, since `fuse_conv_bn_eval` takes longer to copy a layer than to fuse it.
            statistics = norm.get_buffer("running_mean"), norm.get_buffer("running_var"), norm.eps
            self.conv.weight, self.conv.bias = fuse_conv_bn_weights(
                self.conv.weight, None, *statistics, norm.weight, norm.bias
            )
            self.norm = nn.Identity()


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Conv(width, width), Conv(width, width)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return (features + self.second(self.first(features).relu_())).relu_()


class UNet(Hidden):
    """Features (batch, widths[0], *grid) to features of the same shape, and the coarsest level's.

    Each level halves the grid; `blocks` counts the residual blocks on the way down, from the second level.
    """

    def __init__(self, widths: list[int], blocks: list[int], grid: tuple[int, int]) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(Conv(a, b, stride=2), nn.ReLU(inplace=True)) for a, b in steps
        )
        # Anatomy has a usual depth and side, which convolutions alone cannot know.
        self.positions = nn.ParameterList(
            torch.zeros(1, width, grid[0] >> level, grid[1] >> level)
            for level, width in enumerate(widths[1:], start=1)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(count)))
            for width, count in zip(widths[1:], blocks, strict=True)
        )
        self.context = nn.Linear(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(Conv(b, a, kernel=1) for a, b in reversed(steps))
        self.up = nn.ModuleList(Conv(a, a) for a, _ in reversed(steps))

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        with mixed_precision(self):
            finest, coarsest = self._levels(features.to(self.context.weight.dtype))
        return finest.float(), coarsest.float()

    def _levels(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        skips = []
        for down, position, blocks in zip(self.down, self.positions, self.blocks, strict=True):
            skips.append(features)
            features = down(features)
            features = blocks(features + position.to(features.dtype))
        coarsest = features
        features = features + self.context(features.mean(dim=(2, 3)))[..., None, None]
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = narrow(features)
            skip = skips.pop().to(features.dtype)
            # Under CUDA's mixed precision, `interpolate` would answer in single precision.
            with (
                torch.autocast("cuda", enabled=False) if self.training and features.is_cuda else nullcontext()
            ):
                features = interpolate(features, scale_factor=2.0).add_(skip).relu_()
            features = up(features).relu_()
        return features, coarsest


def channels_last(*maps: torch.Tensor) -> torch.Tensor:
    """Maps of (batch, rows, columns) as one (batch, channels, rows, columns), in the layout CPUs prefer."""
    return torch.stack(maps, dim=1).to(memory_format=torch.channels_last)
