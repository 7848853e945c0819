"""Training examples for the variational network."""

import torch

from workbench.mri.axes import periodic_interpolation
from workbench.mri.experiment import Experiment
from workbench.mri.masks.cines import join, smooth_phase, with_noise

_STRIP = 12
"""Lines leave the readout alone, so a narrow strip of columns is a whole example at a fraction of the cost.
"""
_STILLS_PER_BATCH = 4
_ZOOM = 0.78
"""Every slice is also seen at this share of its field, since hearts differ in size."""
_MOST_WARP = 0.6
"""Time runs up to this share faster or slower within a beat."""
_MOST_GRAIN = 0.008
"""The most noise that is added, as a share of the image's RMS, since scanners differ in it."""


class CineBatches:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        # Turning or warping a scan would move its missing lines.
        self._free = bool(experiment.available.all())
        self.cines = join([experiment.cines, experiment.on_grid(_ZOOM)]) if self._free else experiment.cines

    def draw(self, generator: torch.Generator, augment: bool = True) -> tuple[torch.Tensor, torch.Tensor]:
        """Noisy images and their truth, each complex (batch, frames, rows, columns)."""
        count = _STILLS_PER_BATCH if self._experiment.settings.frames == 1 else 1
        pairs = [self._example(generator, augment and self._free) for _ in range(count)]
        measured, truth = map(torch.stack, zip(*pairs, strict=True))
        return measured, truth

    def _example(self, generator: torch.Generator, augment: bool) -> tuple[torch.Tensor, torch.Tensor]:
        pick, place, turn, down, across, warp, lag, start, grain, gain = torch.rand(10, generator=generator)
        index = int(pick * len(self.cines.images if augment else self._experiment.images))
        images = self.cines.images[index]
        frames, size, _ = images.shape
        if augment:
            images = (images.mT if turn < 0.5 else images).flip(
                [1] * int(down < 0.5) + [2] * int(across < 0.5)
            )
            # Uneven time makes a weak heart contract briskly.
            times = torch.arange(frames) / frames
            times = (
                times + start + _MOST_WARP * warp * torch.sin(2 * torch.pi * (times + lag)) / (2 * torch.pi)
            )
            images = torch.tensordot(periodic_interpolation(frames, times).to(images.dtype), images, dims=1)
            kind = images.dtype if self.cines.has_phase[index] else torch.float32
            images = images + _MOST_GRAIN * grain**2 * torch.randn(
                images.shape, dtype=kind, generator=generator
            )
            images = images * (0.8 + 0.45 * gain)
        if not self.cines.has_phase[index]:
            images = images * smooth_phase(1, size, size, generator)[0]
        width = min(_STRIP, size) if self._experiment.lines and frames > 1 else size
        left = int(place * (size - width + 1))
        measured = with_noise(images, self._experiment.deviation, generator)
        return measured[..., left : left + width], images[..., left : left + width]
