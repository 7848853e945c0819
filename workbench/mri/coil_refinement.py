"""Better coil sensitivities than ESPIRiT's, fitted to all the acquired data.

ESPIRiT sees only the centre of k-space, so its maps are periodic and go wrong where the body reaches an edge
of the field of view. In a cine it also takes the ghosts of the moving heart for anatomy. Here a quick
reconstruction x removes the ghosts from each coil's mean image c, and a map s is then fitted by

    minimise over s:  |s x - c|^2 / |x|^2 + a penalty on the curvature of s

in a basis of cosines, which need not be periodic. This is a form of JSENSE (Ying and Sheng 2007, Magn Reson
Med 57:1196). If ESPIRiT's maps explain the data clearly better, they are kept.
"""

import torch

from workbench.mri.encoding import Encoding, Measurement
from workbench.mri.least_squares import as_complex
from workbench.mri.total_variation import TotalVariation

_COSINES = 16
"""Along each axis."""
_STIFFNESS, _CORNER = 1e-4, 5.0
"""The weight of the penalty on the cosine with `_CORNER` half cycles. It grows with their fourth power."""
_COLUMNS = 64
"""Maps are smooth and each column is a problem of its own, so about this many columns are enough."""
_QUICK = TotalVariation(iterations=30)
_ROUNDS, _FITS = 2, 2
"""Each round reconstructs once, and then alternates between the combined image and the maps."""
_TOLERANCE = 1.5
"""Maps that leave this many times the given maps' misfit are too smooth for the array."""
_TINY = 1e-12


def _unit(maps: torch.Tensor) -> torch.Tensor:
    return maps / torch.linalg.vector_norm(maps, dim=0).clamp(min=_TINY)


def _cosines(length: int) -> torch.Tensor:
    """(length, count)."""
    return torch.cos(
        torch.pi * (torch.arange(length)[:, None] + 0.5) / length * torch.arange(min(_COSINES, length))
    )


def _fitted(
    coil_images: torch.Tensor, maps: torch.Tensor, down: torch.Tensor, across: torch.Tensor
) -> torch.Tensor:
    """The cosines' coefficients (coils, down, across), for the image that `maps` make of `coil_images`."""
    image = (maps.conj() * coil_images).sum(dim=0)
    power = image.abs().square()
    by_row = torch.einsum("yx,xb,xd->ybd", power, across, across)
    gram = torch.einsum("yac,ybd->abcd", down[:, :, None] * down[:, None], by_row).flatten(2).flatten(0, 1)
    orders = torch.arange(down.shape[1])[:, None] ** 2 + torch.arange(across.shape[1]) ** 2
    penalty = (power.sum() + _TINY) * _STIFFNESS * ((orders.flatten() + 1) / _CORNER**2) ** 2
    seen = as_complex(down.T) @ (coil_images * image.conj()) @ as_complex(across)
    return torch.linalg.solve(as_complex(gram + penalty.diag()), seen.flatten(1).T).T.reshape(seen.shape)


def _misfit(coil_images: torch.Tensor, maps: torch.Tensor) -> float:
    """The power that `maps` cannot explain."""
    return float((coil_images - maps * (maps.conj() * coil_images).sum(dim=0)).abs().square().sum())


def _without_ghosts(measurement: Measurement) -> torch.Tensor:
    """(coils, rows, columns): each coil's mean image, as if every frame had acquired every line."""
    encoding, values = measurement
    images = _QUICK(measurement.compressed(), measurement.is_cyclic())
    return (
        encoding.maps * images.mean(dim=0)
        + Measurement(encoding, values - encoding.forward(images)).coil_averages()
    )


@torch.no_grad()
def refined(measurement: Measurement) -> Measurement:
    """The same values with better maps. Those that it has must be about right already."""
    encoding, values = measurement
    maps, (_, rows, columns) = encoding.maps, encoding.shape
    if len(maps) == 1 or encoding.mask.all() or not values.any():
        return measurement
    every = max(columns // _COLUMNS, 1) if encoding.lines else 1
    few, scaled = slice(every // 2, None, every), values / measurement.scale()
    with maps.device:
        down, across = _cosines(rows), _cosines(columns)
        for _ in range(_ROUNDS):
            coil_images = _without_ghosts(
                Measurement(Encoding(encoding.mask, maps[..., few]), scaled[..., few].contiguous())
            )
            for _ in range(_FITS):
                coefficients = _fitted(coil_images, maps[..., few], down, across[few])
                maps = _unit(as_complex(down) @ coefficients @ as_complex(across.T))
    ours, given = (_misfit(coil_images, each[..., few]) for each in (maps, encoding.maps))
    return Measurement(Encoding(encoding.mask, maps), values) if ours < _TOLERANCE * given else measurement
