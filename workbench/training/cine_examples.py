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
from workbench.mri.masks.patterns import Budget, densities, strides
from workbench.mri.physics import coil_array, smooth_field, with_moving_phase

_CINE_GRIDS = ((25, 65), (25, 65), (14, 80), (30, 96), (20, 128), (12, 160), (20, 184), (25, 208))
_STILL_ROWS = (72, 96, 132, 160, 200)
"""The frames and rows of examples. They are few, because a GPU plans its convolutions anew for each shape."""
_STRIP, _STILL_STRIP = 32, 80
"""Lines leave the readout alone, so strips of columns from different slices can lie side by side."""
_CPU_STRIP, _CPU_STILL_STRIP = 5, 20
"""A CPU learns faster from many small steps, while a large step costs a GPU no more."""
_COILS = (4, 6, 8, 8, 8, 12, 16)
_COARSE_ROWS = 96
"""Grids up to this size stand for the paper's, and mostly have one coil."""
_FILLING_ROUNDS = 5
"""What a density loses by its cap at 1 is shared among the other lines, this many times."""
_FINEST_STEP = 0.8
"""A source that is enlarged more than this is smoother than any scan."""
_HEART = 0.13
"""The reach of an added contraction, as a share of the field."""


class Example(NamedTuple):
    measurement: Measurement
    truth: torch.Tensor
    cyclic: bool


def _between(low: float, high: float) -> float:
    """Drawn on the CPU, so that a GPU is not waited for."""
    return low + (high - low) * float(torch.rand((), device="cpu"))


def _chance(probability: float) -> bool:
    return _between(0, 1) < probability


def _one_of[Option](options: Sequence[Option]) -> Option:
    return options[int(torch.randint(len(options), (), device="cpu"))]


def _scattered(deviation: float) -> complex:
    return deviation * complex(*torch.randn(2, device="cpu").tolist())


def _log_between(low: float, high: float) -> float:
    return math.exp(_between(math.log(low), math.log(high)))


class _Source:
    """One slice: real and imaginary parts (frames, 1 or 2, side, side) of unit RMS, and where it moves."""

    def __init__(self, cine: torch.Tensor, has_phase: bool, device: torch.device) -> None:
        side = min(cine.shape[1:])
        cine = cine[:, central(cine.shape[1], side), central(cine.shape[2], side)]
        cine = cine / cine.abs().square().mean().sqrt()
        self.parts = torch.view_as_real(cine).movedim(-1, 1)[:, : 1 + has_phase].contiguous()
        self.halved = avg_pool2d(self.parts, 2)
        motion = self.halved.var(dim=0).sum(dim=0).square()
        places = torch.linspace(-1, 1, len(motion))
        self.heart = complex(places @ motion.sum(dim=0), places @ motion.sum(dim=1)) / float(motion.sum())
        self.parts, self.halved = self.parts.to(device), self.halved.to(device)


def _beat(frames: int, cyclic: bool) -> torch.Tensor:
    """(frames,) where in the heart's cycle each frame lies. Time runs unevenly, and in either direction."""
    beat = (
        torch.arange(frames)
        / frames
        * (1 if cyclic else _log_between(0.4, 2.5))
        * (1 if _chance(0.8) else -1)
    )
    return beat + _between(0, 1) + _between(0, 0.1) * torch.sin(2 * torch.pi * (beat + _between(0, 1)))


def _moved(
    source: _Source, beat: torch.Tensor, shape: tuple[int, int], step: float, cyclic: bool
) -> torch.Tensor:
    """Parts (frames, 1 or 2, *shape) of a strip with `step` of the source's pixels in each of its own.

    The strip is turned, the heart contracts more strongly and the chest breathes.
    """
    side = source.parts.shape[-1]
    parts = source.halved if step > 1.6 else source.parts
    # At the source's own size the strip lies on its pixels, since resampling would smooth its noise.
    turn = 1j ** int(_between(0, 4)) if step == 1 else 1j ** _between(0, 4)
    off_heart = _scattered(0.12 if _chance(0.7) else 0.4)
    middle = (source.heart + off_heart) * side / 2 + 1j * turn * _between(-0.15, 0.15) * shape[0] * step
    pixels = turn * step * (frequencies(shape[1]) + 1j * frequencies(shape[0])[:, None])
    places = (pixels + complex(round(middle.real) + 0.5, round(middle.imag) + 0.5)) * 2 / side
    outward = places - source.heart
    near = torch.exp(-(outward.abs() / (2 * _HEART)).square())
    squeeze = torch.sin(torch.pi * (beat % 1)).square() ** _between(1, 2.5) * _between(0, 0.45) * _chance(0.7)
    sway = _scattered(0.05)
    places = places + squeeze[:, None, None] * near * (outward + sway)
    if not cyclic and _chance(0.6):
        breath = torch.sin(_between(1, 5) * torch.arange(len(beat)) / len(beat) + _between(0, 6)) * _between(
            0, 0.05
        )
        places = places + breath[:, None, None] * 1j ** _between(0, 4) * (0.3 + 0.7 * near**0.2)
    frames = torch.tensordot(periodic_interpolation(len(parts), beat), parts, dims=1)
    return grid_sample(frames, torch.view_as_real(places), "bicubic", align_corners=False)


def random_mask(frames: int, rows: int, columns: int, rate: float) -> torch.Tensor:
    """bool (frames, rows, `columns`) of any of the kinds in use: random or in a comb, even or one-sided."""
    ky = frequencies(rows)[:, None] / (rows / 2)
    radius = torch.hypot(ky, frequencies(columns) / (columns / 2))
    count = max(2, round(rate * rows * columns))
    steepness = _between(0, 1.5) if frames > 1 else _between(0, 2.5)
    density = (radius + _log_between(0.02, 0.3)) ** -steepness
    if _chance(0.15):
        density = torch.exp(-((radius / _between(0.25, 0.7)) ** 2) / 2) + 0.02
    if _chance(0.3):
        thinned = ky * _one_of((-1, 1)) < -_between(0.05, 0.6)
        density = density * torch.where(thinned, _log_between(0.01, 0.6), 1.0)
    # Most masks have a fully sampled centre, of a line or of a block.
    central_share = _between(0, 0.45) if frames > 1 else _between(0.2, 0.6)
    block = max(1, round(count * central_share * (frames == 1 or _chance(0.5))))
    density, certain = density.flatten(), torch.zeros(rows * columns, dtype=torch.bool)
    certain[radius.flatten().argsort()[: block * (frames == 1 or _chance(0.93))]] = True
    for _ in range(_FILLING_ROUNDS):
        density = torch.where(certain, 1.0, density * (count - certain.sum()) / density[~certain].sum())
        density, certain = density.clamp(max=1), density >= 1
    if columns == 1 and _chance(0.65):
        order, stride = torch.arange(rows).expand(frames, -1), _between(0.12, 0.46)
        offsets = (torch.arange(frames)[:, None] * stride + _between(0, 1)) % 1
    else:
        order, offsets = torch.rand(frames, len(density)).argsort(dim=1), torch.rand(frames, 1)
    hits = (density[order].cumsum(dim=1) + offsets).floor().diff(dim=1, prepend=torch.zeros(frames, 1)) > 0
    return torch.zeros_like(hits).scatter_(1, order, hits).view(frames, rows, columns)


def _designed_mask(frames: int, rows: int, rate: float) -> torch.Tensor:
    """bool (frames, rows, 1) of the kinds that tuning arrives at. They leave no line out by chance."""
    count = max(round(rate * rows), 2)
    calibration = round(count * (_between(0, 0.25) * _chance(0.4) if frames > 1 else _between(0.15, 0.55)))
    budget = Budget(torch.ones(frames, rows, 1, dtype=torch.bool), count / rows, calibration)
    pattern = _one_of(densities(stills=frames == 1))._replace(
        stride=_one_of(strides(frames)) if _chance(0.7) else None,
        skew=_log_between(0.1, 1) if _chance(0.3) else 1.0,
        low=_between(0.2, 0.8) if _chance(0.15) else 1.0,
        offset=_between(0, 1),
    )
    return pattern.draw(budget, torch.default_generator)


def _shrunk(images: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    """As a scan of fewer lines and samples would show them."""
    rows, columns = images.shape[-2:]
    if (rows, columns) == shape:
        return images
    return (
        to_images(to_spectrum(images)[..., central(rows, shape[0]), central(columns, shape[1])])
        * shape[0]
        / rows
    )


def _intruders(truth: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    """(frames, coils, rows, columns): signal that appears away from where the coils saw it.

    Tissue beyond one edge of the field folds over to the other, and flow casts ghosts along its columns.
    """
    _, rows, columns = truth.shape
    field = smooth_field((2, 1, columns), 12, torch.default_generator)
    depth = (_between(0, 0.25) + 0.1 * field[0]) * rows
    inside = torch.sigmoid(2 * (depth - torch.arange(rows)[:, None]))
    inside = inside.flip(0) if _chance(0.5) else inside
    tissue = truth.roll(int(_between(0.3, 0.7) * rows), 1) * _log_between(0.2, 1)
    found = (inside * tissue)[:, None] * maps.flip(1)
    vessel = torch.sigmoid(8 * (field[1] - 1)) * _between(0, 0.4) * _chance(0.4)
    ghosts = torch.complex(*smooth_field((2, rows, columns), 3, torch.default_generator)) * vessel
    return found + ghosts * maps[:, int(_between(0, rows)), None]


def _with_coils(truth: torch.Tensor, mask: torch.Tensor) -> tuple[Measurement, torch.Tensor]:
    """Through a random array with noise, and with sensitivities that are as flawed as estimated ones.

    The second result is the image that a full scan would give.
    """
    coils, (frames, rows, columns), generator = _one_of(_COILS), truth.shape, torch.default_generator
    reach = _between(0.7, 1)
    across = torch.linspace(-1, 1, columns) * min(columns / rows, reach)
    maps = coil_array(coils, torch.linspace(-reach, reach, rows), across, generator)
    encoding = Encoding(mask, maps)
    values = encoding.forward(truth)
    if frames == 1 and _chance(0.55):
        intruders = _intruders(truth, maps)
        values, truth = values + encoding.acquire(intruders), truth + (maps.conj() * intruders).sum(dim=1)
    values = values + _log_between(0.004, 0.08) * torch.randn_like(values)
    flaws = torch.complex(*smooth_field((2, *maps.shape), rows / _between(6, 14), generator))
    # A still has fewer lines to calibrate from, and they are not averaged.
    maps = maps + _log_between(0.001, 0.015 if frames > 1 else 0.03) / coils**0.5 * flaws
    return Measurement(
        Encoding(mask, maps / torch.linalg.vector_norm(maps, dim=0)), values
    ).compressed(), truth


class CineExamples:
    """Draws from torch's own generators, which the training seeds, while `device` is torch's default."""

    def __init__(self, scans: Sequence[KSpace], device: torch.device) -> None:
        self._strip, self._still_strip = (
            (_CPU_STRIP, _CPU_STILL_STRIP) if device.type == "cpu" else (_STRIP, _STILL_STRIP)
        )
        self._sources = [
            _Source(torch.from_numpy(cine), scan.has_phase, device) for scan in scans for cine in scan.images
        ]

    def _truth(self, beat: torch.Tensor, shape: tuple[int, int], cyclic: bool) -> torch.Tensor:
        source, generator = _one_of(self._sources), torch.default_generator
        side = source.parts.shape[-1]
        widest = max(side / shape[0], 1.0)
        step = 1.0 if _chance(0.45 if shape[0] > 110 else 0.1) else widest * min(_log_between(0.4, 1.3), 1)
        step = max(step, _FINEST_STEP)
        # A coarse scan mixes the tissues of a pixel with their phases, so the physics is applied finer.
        fine = 2 if step > 1.2 else 1
        parts = _moved(source, beat, (fine * shape[0], fine * shape[1]), step / fine, cyclic)
        if parts.shape[1] == 2:
            images = torch.complex(*parts.unbind(dim=1))
        else:
            magnitudes = parts[:, 0].abs() ** _between(0.75, 1.25)
            if _chance(0.4):
                # Magnitude images that a user scores are given their phase on their own grid.
                magnitudes, fine = _shrunk(magnitudes, shape).abs(), 1
            images = with_moving_phase(magnitudes, side * fine / step, generator)
            if _chance(0.12):
                images = magnitudes * images[:1].sgn()
        images = _shrunk(images, shape)
        shading = (_between(0, 0.55) * smooth_field(shape, side / step / 3, generator)).exp()
        # A narrow field holds less air, and so has a greater RMS to be scaled by.
        level = images.abs().square().mean().sqrt().clamp(min=1) ** _between(0.3, 1)
        images = images * (shading * _log_between(0.7, 1.5) / level)
        images = images.flip(-1) if _chance(0.5) else images
        return images + _log_between(0.002, 0.04) * _chance(0.5) * torch.randn_like(images)

    def draw(self, still: bool, strips: int) -> Example:
        """`strips` slices side by side, which share a mask and a coil array."""
        frames, rows = (1, _one_of(_STILL_ROWS)) if still else _one_of(_CINE_GRIDS)
        has_coils = _chance(0.75 if still else 0.15 if rows <= _COARSE_ROWS else 0.8)
        if still:
            rate = 1 / _log_between(2, 7 if has_coils else 4.5)
        else:
            rate = 1 / (_log_between(4.5, 12) if has_coils else _log_between(3, 8))
        cyclic, scattered = still or _chance(0.8), still and _chance(0.15)
        beat, shape = _beat(frames, cyclic), (rows, self._still_strip if still else self._strip)
        # Single samples mix all the columns, so their image is one slice.
        parts = [
            self._truth(_beat(1, cyclic) if still else beat, shape, cyclic)
            for _ in range(1 if scattered else strips)
        ]
        truth = torch.cat(parts, dim=-1)
        with torch.device("cpu"):
            if scattered or _chance(0.4):
                mask = random_mask(frames, rows, shape[1] if scattered else 1, rate / (1 + scattered))
            else:
                mask = _designed_mask(frames, rows, rate)
        if has_coils:
            return Example(*_with_coils(truth, mask), cyclic)
        encoding = Encoding(mask, torch.ones_like(truth[:1]))
        return Example(Measurement(encoding, encoding.forward(truth)), truth, cyclic)
