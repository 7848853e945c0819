"""Undersampled examples for the shipped reconstruction: any size, mask, coils, noise and phase."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn.functional import avg_pool2d, grid_sample

from workbench.mri.axes import frequencies, periodic_interpolation
from workbench.mri.encoding import Encoding, Measurement
from workbench.mri.fourier import to_images, to_spectrum
from workbench.mri.kspace import KSpace, central
from workbench.mri.physics import coil_array, smooth_field, with_moving_phase
from workbench.training.chance import chance, uniform

_STILL_SHARE = 0.1
_STRIP = 8
"""Lines leave the readout alone, so a narrow strip of columns is a whole example, and a cheap one."""
_STRIP_CELLS = 26_000
_COILS = (1, 1, 1, 1, 4, 8, 8, 8, 12, 16)
_FILLING_ROUNDS = 5
"""What a density loses by its cap at 1 is shared among the other lines, this many times."""
_HEART = 0.13
"""The reach of an added contraction, as a share of the field."""


class Example(NamedTuple):
    measurement: Measurement
    truth: torch.Tensor
    cyclic: bool


def _between(low: float, high: float) -> float:
    return float(uniform(low, high))


def _log_between(low: float, high: float) -> float:
    return math.exp(_between(math.log(low), math.log(high)))


class _Source:
    """One slice: real and imaginary parts (frames, 1 or 2, side, side) of unit RMS, and where it moves."""

    def __init__(self, cine: torch.Tensor, has_phase: bool) -> None:
        side = min(cine.shape[1:])
        cine = cine[:, central(cine.shape[1], side), central(cine.shape[2], side)]
        cine = cine / cine.abs().square().mean().sqrt()
        self.parts = torch.view_as_real(cine).movedim(-1, 1)[:, : 1 + has_phase].contiguous()
        self.halved = avg_pool2d(self.parts, 2)
        motion = self.halved.var(dim=0).sum(dim=0).square()
        places = torch.linspace(-1, 1, len(motion))
        self.heart = complex(places @ motion.sum(dim=0), places @ motion.sum(dim=1)) / float(motion.sum())


def _moved(source: _Source, frames: int, shape: tuple[int, int], step: float, cyclic: bool) -> torch.Tensor:
    """Parts (frames, 1 or 2, *shape) of a strip with `step` of the source's pixels in each of its own.

    The strip is turned, time runs unevenly, the heart contracts more strongly and the chest breathes.
    """
    side = source.parts.shape[-1]
    parts = source.halved if step > 1.6 else source.parts
    time = torch.arange(frames) / frames
    beat = time * (1 if cyclic else _log_between(0.4, 2.5))
    beat = beat + _between(0, 1) + _between(0, 0.1) * torch.sin(2 * torch.pi * (beat + _between(0, 1)))
    # At the source's own size the strip lies on its pixels, since resampling would smooth its noise.
    turn = 1j ** int(_between(0, 4)) if step == 1 else 1j ** _between(0, 4)
    off_heart = complex(*torch.randn(2).tolist()) * (0.09 if chance(0.8) else 0.4)
    middle = (source.heart + off_heart) * side / 2 + 1j * turn * _between(-0.15, 0.15) * shape[0] * step
    pixels = turn * step * (frequencies(shape[1]) + 1j * frequencies(shape[0])[:, None])
    places = (pixels + complex(round(middle.real) + 0.5, round(middle.imag) + 0.5)) * 2 / side
    outward = places - source.heart
    near = torch.exp(-(outward.abs() / (2 * _HEART)).square())
    squeeze = torch.sin(torch.pi * (beat % 1)).square() ** _between(1, 2.5) * _between(0, 0.45) * chance(0.7)
    sway = complex(*torch.randn(2).tolist()) * 0.05
    places = places + squeeze[:, None, None] * near * (outward + sway)
    if not cyclic and chance(0.6):
        breath = torch.sin(_between(1, 5) * time + _between(0, 6)) * _between(0, 0.05)
        places = places + breath[:, None, None] * 1j ** _between(0, 4) * (0.3 + 0.7 * near**0.2)
    # Only the patch that the strip touches is interpolated in time.
    flat = torch.view_as_real(places)
    low, high = ((flat.flatten(0, 2).aminmax(dim=0)[end] + 1) * parts.shape[-1] / 2 for end in (0, 1))
    low, high = (low - 2).clamp(0, parts.shape[-1] - 2).int(), (high + 2).clamp(2, parts.shape[-1]).int()
    high = high.maximum(low + 2)
    patch = parts[..., low[1] : high[1], low[0] : high[0]]
    patch = torch.tensordot(periodic_interpolation(len(parts), beat), patch, dims=1)
    grid = ((flat + 1) * parts.shape[-1] / 2 - low) / (high - low) * 2 - 1
    return grid_sample(patch, grid, align_corners=False)


def random_mask(frames: int, rows: int, columns: int, rate: float) -> torch.Tensor:
    """bool (frames, rows, `columns`) of any of the kinds in use: random or in a comb, even or one-sided."""
    ky = frequencies(rows)[:, None] / (rows / 2)
    radius = torch.hypot(ky, frequencies(columns) / (columns / 2))
    count = max(2, round(rate * rows * columns))
    steepness = _between(0, 1.3) if frames > 1 else _between(0, 2.5)
    density = (radius + _log_between(0.02, 0.3)) ** -steepness
    if chance(0.15):
        density = torch.exp(-((radius / _between(0.25, 0.7)) ** 2) / 2) + 0.02
    if chance(0.2):
        density = density * torch.where(ky * (1 if chance(0.5) else -1) < -_between(0.1, 0.6), 0.02, 1.0)
    # Most masks have a fully sampled centre, of a line or of a block.
    central_share = _between(0, 0.45) if frames > 1 else _between(0.2, 0.6)
    block = max(1, round(count * central_share * bool(frames == 1 or chance(0.5))))
    density, certain = density.flatten(), torch.zeros(rows * columns, dtype=torch.bool)
    certain[radius.flatten().argsort()[: block * bool(frames == 1 or chance(0.93))]] = True
    for _ in range(_FILLING_ROUNDS):
        density = torch.where(certain, 1.0, density * (count - certain.sum()) / density[~certain].sum())
        density, certain = density.clamp(max=1), density >= 1
    if columns == 1 and chance(0.55):
        order, stride = torch.arange(rows).expand(frames, -1), _between(0.12, 0.46)
        offsets = (torch.arange(frames)[:, None] * stride + _between(0, 1)) % 1
    else:
        order, offsets = torch.rand(frames, len(density)).argsort(dim=1), torch.rand(frames, 1)
    hits = (density[order].cumsum(dim=1) + offsets).floor().diff(dim=1, prepend=torch.zeros(frames, 1)) > 0
    return torch.zeros_like(hits).scatter_(1, order, hits).view(frames, rows, columns)


class CineExamples:
    """Draws from torch's own generator, which the training seeds."""

    def __init__(self, scans: Sequence[KSpace]) -> None:
        self._sources = [
            _Source(torch.from_numpy(cine), scan.has_phase) for scan in scans for cine in scan.images
        ]

    def _truth(self, frames: int, shape: tuple[int, int], cyclic: bool) -> torch.Tensor:
        source, generator = self._sources[int(torch.randint(len(self._sources), ()))], torch.default_generator
        side = source.parts.shape[-1]
        widest = max(side / shape[0], 1.0)
        step = 1.0 if chance(0.6 if shape[0] > 110 else 0.15) else widest * _log_between(0.35, 1)
        # A coarse scan mixes the tissues of a pixel with their phases, so the physics is applied finer.
        fine = 2 if step > 1.2 else 1
        parts = _moved(source, frames, (fine * shape[0], fine * shape[1]), step / fine, cyclic)
        if parts.shape[1] == 2:
            images = torch.complex(*parts.unbind(dim=1))
        else:
            magnitudes = parts[:, 0].abs() ** _between(0.8, 1.25)
            images = with_moving_phase(magnitudes, side * fine / step, generator)
            if chance(0.12):
                images = magnitudes * images[:1].sgn()
        if fine > 1:
            kept = (..., central(fine * shape[0], shape[0]), central(fine * shape[1], shape[1]))
            images = to_images(to_spectrum(images)[kept]) / fine
        shading = (_between(0, 0.4) * smooth_field(shape, side / step / 3, generator)).exp()
        # A narrow field holds less air, and so has a greater RMS to be scaled by.
        level = float(images.abs().square().mean().sqrt().clamp(min=1)) ** _between(0.3, 1)
        images = images * shading * _log_between(0.7, 1.5) / level
        return images + _log_between(0.002, 0.04) * chance(0.5) * torch.randn_like(images)

    def draw(self) -> Example:
        coils, still = _COILS[int(torch.randint(len(_COILS), ()))], bool(chance(_STILL_SHARE))
        if still:
            frames, rows, columns = 1, int(_between(64, 200)), 96
            rate = 1 / _log_between(2, 6 if coils > 1 else 4)
        else:
            frames, rows = (
                int(_between(10, 31)),
                int(_between(48, 96) if coils == 1 and chance(0.7) else _between(96, 210)),
            )
            frames = min(frames, int(1.2 * _STRIP_CELLS / _STRIP / rows))
            columns = _STRIP * min(max(_STRIP_CELLS // (_STRIP * rows * frames), 1), 2)
            rate = 1 / (_log_between(4, 13) if coils > 1 else _log_between(3, 9))
        cyclic, scattered = still or bool(chance(0.8)), still and bool(chance(0.25))
        truth = self._truth(frames, (rows, columns), cyclic)
        mask = random_mask(frames, rows, columns if scattered else 1, rate / (1 + scattered))
        if coils == 1:
            encoding = Encoding(mask, torch.ones(1, rows, columns, dtype=torch.complex64))
            return Example(Measurement(encoding, encoding.forward(truth)), truth, cyclic)
        reach = _between(0.7, 1)
        across = _between(-0.4, 0.4) + frequencies(columns) * 2 * reach / rows
        maps = coil_array(coils, torch.linspace(-reach, reach, rows), across, torch.default_generator)
        values = Encoding(mask, maps).forward(truth)
        values = values + _log_between(0.003, 0.08) * torch.randn_like(values)
        # Estimated sensitivities are never exact.
        flaws = torch.complex(*smooth_field((2, *maps.shape), rows / 10, torch.default_generator))
        maps = maps + _log_between(0.001, 0.015) / coils**0.5 * flaws
        estimated = Encoding(mask, maps / torch.linalg.vector_norm(maps, dim=0))
        return Example(Measurement(estimated, values).compressed(), truth, cyclic)
