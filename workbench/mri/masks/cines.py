"""The slices of scans brought to one grid, and the phase and noise that experiments add to them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from workbench.core.errors import InputError
from workbench.mri import coils
from workbench.mri.axes import frequencies, interpolation, is_cycle
from workbench.mri.encoding import dft_matrix
from workbench.mri.fourier import to_images
from workbench.mri.kspace import KSpace, central

EVERY = slice(None)
_CPU = torch.device("cpu")
_PHASE_CYCLES = 1.0
"""The standard deviation of the still phase's spectrum, in cycles across the field of view."""
_PHASE_RADIANS = 1.0
_FEWEST_CENTRAL_LINES = 12
"""With a smaller fully sampled centre, a mask needs a calibration scan of its own."""


class Cine(NamedTuple):
    """What a scanner could measure of one slice, or of a strip of its columns. The slice has unit RMS."""

    coil_images: torch.Tensor
    """complex64 (frames, coils, rows, columns), with noise."""
    maps: torch.Tensor
    """(coils, rows, columns) sensitivities."""
    truth: torch.Tensor
    """(frames, rows, columns)."""
    cyclic: bool

    def to(self, device: torch.device) -> "Cine":
        return Cine(self.coil_images.to(device), self.maps.to(device), self.truth.to(device), self.cyclic)


def own_sensitivities(coil_images: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor | None:
    """By ESPIRiT, from what `mask` acquires of (frames, coils, rows, columns); None if that is too little."""
    frames, _, *plane = coil_images.shape
    kept = [central(size, min(size, coils.CALIBRATION_SIDE)) for size in plane]
    down, across = (dft_matrix(size, _CPU)[part] for size, part in zip(plane, kept, strict=True))
    acquired = torch.ones((), dtype=torch.bool) if mask is None else mask
    acquired = acquired.expand(frames, *plane)[:, *kept]
    samples = down @ (coil_images @ across.T) * acquired[:, None]
    block = coils.calibration_block(samples.numpy(), acquired.numpy())
    if min(block.shape[1:]) < min(_FEWEST_CENTRAL_LINES, *plane):
        return None
    return torch.from_numpy(coils.espirit_maps(block, tuple(plane)))


def _shrinking(length: int, field: int, size: int) -> torch.Tensor:
    """(size, length): keep the central `field` pixels of an axis, and then the central `size` frequencies."""
    matrix = torch.zeros(size, length, dtype=torch.complex64)
    matrix[:, central(length, field)] = (
        dft_matrix(size, _CPU).mH @ dft_matrix(field, _CPU)[central(field, size)]
    )
    return matrix


class Regridding:
    """How one scan is brought to (frames, rows, columns). It is linear, so a strip can be had alone."""

    def __init__(self, scan: KSpace, shape: tuple[int, int, int], square: bool) -> None:
        """With `square`, the field of view is cut to its central square first."""
        frames, *plane = shape
        if any(np.less(scan.shape, plane)):
            raise InputError(
                "its {} x {} images are smaller than the grid of {} x {}; choose a smaller `size`".format(
                    *scan.shape, *plane
                )
            )
        if scan.frame_count == 1 < frames:
            raise InputError(
                f"it holds still images, where a cine of {frames} frames is needed; "
                "learn masks on stills apart"
            )
        fields = [min(scan.shape)] * 2 if square else scan.shape
        axes = list(zip(scan.shape, fields, plane, strict=True))
        band = [central(length, min(length, -(-size * length // field))) for length, field, size in axes]
        self.complete = bool(scan.acquired[:, *band].all())
        # Cropping the field of view mixes neighbouring lines, which is sound only if none is missing.
        axes = [(length, field if self.complete else length, size) for length, field, size in axes]
        self.down, self.across = (_shrinking(*axis) for axis in axes)
        self.field_cm = scan.cm_per_pixel and tuple(
            pixel * field for pixel, (_, field, _) in zip(scan.cm_per_pixel, axes, strict=True)
        )
        self.scan, self.shape = scan, shape
        acquired = torch.from_numpy(scan.acquired[:, *map(central, scan.shape, plane)]) | self.complete
        self.nearest = torch.arange(frames) * scan.frame_count // frames
        self.acquired = acquired.all(dim=0, keepdim=True) if frames == 1 else acquired[self.nearest]
        """bool `shape`: the samples that the scan really holds."""

    def slices(self) -> list["Slice"]:
        """On a grid of one frame, every frame of the scan is an image of its own."""
        stills = self.shape[0] == 1
        parts = [slice(at, at + 1) for at in range(self.scan.frame_count)] if stills else [EVERY]
        cines = enumerate(self.scan.images)
        if not (found := [Slice(self, n, part) for n, cine in cines for part in parts if cine[part].any()]):
            raise InputError("its images are blank")
        return found


class Slice:
    """One cine on the grid, at unit RMS. It is worked out from its scan when it is asked for."""

    def __init__(self, grid: Regridding, index: int, frames: slice) -> None:
        self.grid, self.scan, self._index, self._frames = grid, grid.scan, index, frames
        self._own = torch.from_numpy(grid.scan.images[index, frames])

    @cached_property
    def cyclic(self) -> bool:
        return is_cycle(self._own)

    def _in_time(self, series: torch.Tensor) -> torch.Tensor:
        if len(series) == (frames := self.grid.shape[0]):
            return series
        if not self.grid.complete:
            return series[self.grid.nearest]
        weights = interpolation(len(series), torch.arange(frames) / frames, self.cyclic)
        return torch.tensordot(weights.to(series.dtype), series, dims=1)

    def _unscaled(self, columns: slice) -> torch.Tensor:
        grid, own = self.grid, self._own
        same = own.shape[1:] == grid.shape[1:]
        images = self._in_time(own[..., columns] if same else grid.down @ (own @ grid.across[columns].T))
        return images if self.scan.has_phase else images.abs().to(torch.complex64)

    @cached_property
    def _survey(self) -> tuple[float, torch.Tensor]:
        sizes = self._unscaled(EVERY).abs().double()
        rms = float(sizes.square().mean().sqrt()) or 1.0
        return rms, ((sizes - sizes.mean(dim=0)) / rms).square().mean(dim=(0, 1)).sqrt().float()

    @property
    def motion(self) -> torch.Tensor:
        """(columns,) how much each changes over time."""
        return self._survey[1]

    def images(self, columns: slice = EVERY) -> torch.Tensor:
        """complex64 (frames, rows, columns), with any coils combined."""
        return self._unscaled(columns) / self._survey[0]

    def coil_images(self, columns: slice = EVERY) -> torch.Tensor:
        """complex64 (frames, coils, rows, columns) of a scan that has coils."""
        assert self.scan.coil_data
        samples = torch.from_numpy(
            self.scan.coil_data.samples[self._index, : self.scan.frame_count][self._frames]
        )
        down, across = (
            part @ dft_matrix(part.shape[1], _CPU).mH for part in (self.grid.down, self.grid.across[columns])
        )
        return self._in_time(down @ (samples @ across.T)) / self._survey[0]

    @cached_property
    def maps(self) -> torch.Tensor:
        """(coils, rows, columns) sensitivities of a scan that has coils."""
        assert self.scan.coil_data
        if self.grid.complete and (maps := own_sensitivities(self.coil_images())) is not None:
            return maps
        block, plane = self.scan.coil_data.calibration[self._index], self.grid.shape[1:]
        kept = (central(side, min(side, size)) for side, size in zip(block.shape[1:], plane, strict=True))
        return torch.from_numpy(coils.espirit_maps(block[:, *kept], plane))


def smooth_phase(count: int, rows: int, columns: int, generator: torch.Generator) -> torch.Tensor:
    """complex (count, 1, rows, columns) of unit size: a random field, a ramp and an offset, fixed in time."""
    y, x = frequencies(rows)[:, None], frequencies(columns)
    envelope = torch.exp(-(y**2 + x**2) / (4 * _PHASE_CYCLES**2))
    spectrum = envelope * torch.randn(count, 1, rows, columns, dtype=torch.complex64, generator=generator)
    field = to_images(spectrum).real * (2 * rows * columns) ** 0.5 / envelope.norm()
    down, across, offset = 2 * torch.rand(3, count, 1, 1, 1, generator=generator) - 1
    return torch.exp(
        1j * (_PHASE_RADIANS * field + torch.pi * (down * y / rows + across * x / columns + offset))
    )


def noise_map(size: int | tuple[int, int], level: float, shape: str) -> torch.Tensor:
    """The standard deviation of each k-space sample of a square or a (rows, columns), for images of unit RMS.

    "patch" is `level` in a disc on one side of the centre, and 2% of it elsewhere.
    """
    down, across = (frequencies(side) / side for side in ((size, size) if isinstance(size, int) else size))
    distance = torch.hypot(down[:, None] - 0.14, across - 0.07)
    return level * torch.where((distance < 0.11) | (shape == "uniform"), 1.0, 0.02)


def with_noise(images: torch.Tensor, deviation: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Complex Gaussian noise of the given (rows, columns) `deviation` is added in k-space."""
    if not deviation.any():
        return images
    noise = torch.randn(images.shape, dtype=images.dtype, generator=generator)
    is_white = bool((deviation == deviation.max()).all())
    return images + (deviation.max() * noise if is_white else to_images(deviation * noise))
