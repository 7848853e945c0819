"""The time-conditioned U-Net of zea's diffusion priors."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate, silu


class Block(nn.Module):
    """Join the inputs, normalise, convolve twice with a swish between, and add the raw input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs, eps=1e-3, affine=False)
        # The importer relies on this order, which is that of the layers in zea's files.
        self.first = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        features = inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=1)
        features = features.contiguous(memory_format=torch.channels_last)
        return self.second(silu(self.first(self.norm(features)))) + self.shortcut(features)


class ZeaUNet(nn.Module):
    """Predicts the noise in `frames` consecutive images, newest last. The defaults are the paper's.

    `size` is (rows, columns). Clean images lie in `input_range`; `signal_rates` is the schedule's
    (lowest, highest); `embedding` counts the sines and cosines of the noise variance.
    """

    def __init__(
        self,
        size: Sequence[int] = (256, 256),
        frames: int = 3,
        widths: Sequence[int] = (32, 64, 96, 128),
        depth: int = 2,
        embedding: int = 32,
        frequencies: Sequence[float] = (1.0, 1000.0),
        signal_rates: Sequence[float] = (0.02, 0.95),
        input_range: Sequence[float] = (-1.0, 1.0),
    ) -> None:
        super().__init__()
        if len(widths) < 2 or min(frames, depth, *widths) < 1:
            raise ValueError("a U-Net needs two or more widths, and positive widths, frames and depth")
        cell = 2 ** (len(widths) - 1)
        if len(size) != 2 or any(side % cell or side < 2 * cell for side in size):
            raise ValueError(f"size {tuple(size)} must be two multiples of {cell}, each at least {2 * cell}")
        self.config: dict[str, Any] = {
            "size": list(size),
            "frames": frames,
            "widths": list(widths),
            "depth": depth,
            "embedding": embedding,
            "frequencies": list(frequencies),
            "signal_rates": list(signal_rates),
            "input_range": list(input_range),
        }
        lowest, highest = map(math.log, frequencies)
        speeds = 2 * math.pi * torch.linspace(lowest, highest, embedding // 2).exp()
        self.speeds: torch.Tensor
        self.register_buffer("speeds", speeds, persistent=False)

        channels = widths[0] + 2 * len(speeds)

        def level(width: int, skip: int = 0) -> nn.ModuleList:
            nonlocal channels
            blocks = nn.ModuleList()
            for _ in range(depth):
                blocks.append(Block(channels + skip, width))
                channels = width
            return blocks

        self.stem = nn.Conv2d(frames, widths[0], 1)
        self.down = nn.ModuleList(level(width) for width in widths[:-1])
        self.middle = nn.Sequential(*level(widths[-1]))
        self.up = nn.ModuleList(level(width, skip=width) for width in reversed(widths[:-1]))
        self.head = nn.Conv2d(channels, frames, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def embed(self, noise_variance: torch.Tensor) -> torch.Tensor:
        """(n,) to (n, embedding)."""
        angles = noise_variance[:, None] * self.speeds
        return torch.cat([angles.sin(), angles.cos()], dim=1)

    def forward(self, noisy: torch.Tensor, noise_variance: torch.Tensor) -> torch.Tensor:
        """`noisy` (n, frames, rows, columns) and the squared noise rate (n,) to unit noise like `noisy`."""
        time = self.embed(noise_variance)[..., None, None].expand(-1, -1, *noisy.shape[-2:])
        inputs, skips = [self.stem(noisy), time], []
        for blocks in self.down:
            for block in blocks.children():
                inputs = [block(*inputs)]
                skips += inputs
            inputs = [avg_pool2d(skips[-1], 2)]
        features = self.middle(*inputs)
        for blocks in self.up:
            features = interpolate(features, scale_factor=2.0, mode="bilinear")
            for block in blocks.children():
                features = block(features, skips.pop())
        return self.head(features)
