"""Scans prepared for one choice of mask settings: the grid, the budget and what a scanner would measure."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import torch

from workbench.core.errors import InputError
from workbench.mri.axes import repeats
from workbench.mri.encoding import as_mask
from workbench.mri.fourier import keep
from workbench.mri.kspace import KSpace
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.cines import EVERY, Cine, Regridding, noise_map, smooth_phase, with_noise
from workbench.mri.masks.closed_form import WienerModel
from workbench.mri.masks.patterns import Budget
from workbench.mri.physics import coil_array, with_moving_phase

_SURVEYED_CINES = 4
"""The closed form is fitted to this many, spread over the scans."""


def own_shape(scans: Mapping[str, KSpace]) -> tuple[int, int, int]:
    """The frames, rows and columns that every scan has. Stills count only where there is no cine."""
    frames = min((scan.frame_count for scan in scans.values() if scan.frame_count > 1), default=1)
    rows, columns = map(min, zip(*(scan.shape for scan in scans.values()), strict=True))
    return frames, rows, columns


class Experiment:
    """Everything here is on the CPU."""

    def __init__(
        self, scans: Mapping[str, KSpace], settings: MaskSettings, shape: tuple[int, int, int] | None = None
    ) -> None:
        """`scans` are named for error messages alone. `shape` stands in for their own."""
        self.scans, self.settings, self.lines = scans, settings, settings.pattern == "t-ky"
        frames, rows, columns = shape or own_shape(scans)
        self.shape = (
            settings.frames or frames if self.lines else 1,
            settings.size or rows,
            settings.size or columns,
        )
        self.slices, grids = [], []
        for name, scan in scans.items():
            try:
                grids.append(grid := Regridding(scan, self.shape, square=settings.size is not None))
                self.slices += grid.slices()
                if scan.coils == 1 < (settings.coils or 1) and not grid.complete:
                    raise InputError("`coils` can be simulated only on a fully sampled scan")
            except InputError as error:
                raise InputError(f"{name}: {error}") from error
        acquired = torch.stack([grid.acquired for grid in grids]).all(dim=0)
        self.available = as_mask(acquired) if self.lines else acquired
        if self.lines and self.available.shape[-1] > 1:
            raise InputError(
                f"{', '.join(scans)}: holds scattered samples rather than whole lines; use the ky-kx pattern"
            )
        self.deviation = noise_map(self.shape[1:], settings.noise, settings.noise_shape)
        fields = {grid.field_cm for grid in grids}
        self.field_cm = fields.pop() if len(fields) == 1 else None
        """The height and width of the field of view, if the scans give it and agree."""

    @classmethod
    def fitted(cls, scans: Mapping[str, KSpace], settings: MaskSettings) -> "Experiment":
        """With a grid of one frame if the scans or the pattern are of stills."""
        stills = settings.pattern == "ky-kx" or own_shape(scans)[0] == 1
        return cls(scans, replace(settings, frames=1) if stills else settings)

    @property
    def has_coils(self) -> bool:
        return (self.settings.coils or max(scan.coils for scan in self.scans.values())) > 1

    @cached_property
    def is_real_time(self) -> bool:
        """Whether the series hold several heartbeats, by the middle slice."""
        return self.shape[0] > 1 and repeats(self.slices[len(self.slices) // 2].images().abs())

    def cine(self, index: int, columns: slice = EVERY, generator: torch.Generator | None = None) -> Cine:
        """A slice with what its scan lacks simulated: by default in the same way for every seed and mask."""
        source, settings, (_, rows, width) = self.slices[index], self.settings, self.shape
        generator = generator or torch.Generator().manual_seed(index)
        if columns != EVERY and settings.noise and settings.noise_shape == "patch":
            # A patch of k-space belongs to all columns.
            *parts, cyclic = self.cine(index, EVERY, generator)
            coil_images, maps, truth = (part[..., columns] for part in parts)
            return Cine(coil_images, maps, truth, bool(cyclic))
        if source.scan.coils > 1 and source.scan.coil_data and settings.coils != 1:
            coil_images, maps = source.coil_images(columns), source.maps[..., columns]
            truth = (maps.conj() * coil_images).sum(dim=1) if source.grid.complete else source.images(columns)
        else:
            truth = source.images(columns)
            if not source.scan.has_phase and settings.phase == "moving":
                truth = with_moving_phase(truth.real, max(rows, width), generator)
            elif not source.scan.has_phase:
                truth = truth * smooth_phase(1, rows, width, generator)[0, ..., columns]
            maps = torch.ones_like(truth[:1])
            if settings.coils and settings.coils > 1:
                places = torch.linspace(-1, 1, rows), torch.linspace(-1, 1, width)[columns]
                maps = coil_array(settings.coils, *places, generator)
            coil_images = truth[:, None] * maps
        return Cine(with_noise(coil_images, self.deviation, generator), maps, truth, source.cyclic)

    @property
    def bart_dimensions(self) -> tuple[int, int] | None:
        """The scans', if they agree."""
        dimensions = {scan.bart_dimensions for scan in self.scans.values()}
        return dimensions.pop() if len(dimensions) == 1 else None

    @cached_property
    def wiener(self) -> WienerModel:
        count = len(self.slices)
        cines = [self.cine(index).truth for index in range(0, count, -(-count // _SURVEYED_CINES))]
        return WienerModel(torch.stack(cines), self.deviation, self.lines)

    def budget(self, settings: MaskSettings | None = None) -> Budget:
        settings = settings or self.settings
        return Budget(self.available, settings.rate, settings.calibration)

    def truthful(self, images: torch.Tensor) -> torch.Tensor:
        """`images` without the samples that the files never acquired, which are no truth."""
        return images if self.available.all() else keep(images, self.available.to(images.device))
