"""Scans prepared for one choice of mask settings: the grid, the budget and the simulated measurements."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import torch

from workbench.core.errors import InputError
from workbench.mri.fourier import keep
from workbench.mri.kspace import KSpace
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.cines import Cines, join, noise_map, to_grid, with_noise, with_phase
from workbench.mri.masks.closed_form import WienerModel
from workbench.mri.masks.patterns import Budget

_WHOLE_LINE = 0.9
"""Lines with fewer of their samples than this share are scattered samples."""


class Experiment:
    """Everything here is on the CPU."""

    def __init__(self, scans: Mapping[str, KSpace], settings: MaskSettings) -> None:
        """`scans` are named for error messages alone."""
        self._scans, self.settings = scans, settings
        self.lines = settings.pattern == "t-ky"
        self.cines = self.on_grid()
        acquired = self.cines.acquired
        self.available = acquired.any(dim=-1, keepdim=True) if self.lines else acquired
        if self.lines and acquired.sum() < _WHOLE_LINE * (self.available & acquired.any(dim=(0, 1))).sum():
            raise InputError(
                f"{', '.join(scans)}: holds scattered samples rather than whole lines; use the ky-kx pattern"
            )
        self.deviation = noise_map(settings.size, settings.noise, settings.noise_shape)
        # One phase and noise for every seed, so that scores can be compared.
        generator = torch.Generator().manual_seed(0)
        self.images = with_phase(self.cines, generator)
        self.measured = with_noise(self.images, self.deviation, generator)

    @classmethod
    def fitted(cls, scans: Mapping[str, KSpace], settings: MaskSettings) -> "Experiment":
        """With a grid of one frame if the scans or the pattern are of stills."""
        stills = settings.pattern == "ky-kx" or all(scan.images.shape[1] == 1 for scan in scans.values())
        return cls(scans, replace(settings, frames=1) if stills else settings)

    def on_grid(self, zoom: float = 1.0) -> Cines:
        parts = []
        for name, scan in self._scans.items():
            try:
                parts.append(to_grid(scan, self.settings.frames, self.settings.size, zoom))
            except InputError as error:
                raise InputError(f"{name}: {error}") from error
        return join(parts)

    @property
    def bart_dimensions(self) -> tuple[int, int] | None:
        """The scans', if they agree."""
        dimensions = {scan.bart_dimensions for scan in self._scans.values()}
        return dimensions.pop() if len(dimensions) == 1 else None

    @cached_property
    def wiener(self) -> WienerModel:
        return WienerModel(self.images, self.deviation, self.lines)

    def budget(self, rate: float | None = None) -> Budget:
        return Budget(self.available, self.settings.rate if rate is None else rate)

    def truthful(self, images: torch.Tensor) -> torch.Tensor:
        """`images` without the samples that the files never acquired, which are no truth."""
        return images if self.available.all() else keep(images, self.available.to(images.device))
