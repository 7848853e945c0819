"""The settings that only the adaptive k-space loop has."""

from dataclasses import dataclass

import numpy as np

from workbench.core.errors import InputError
from workbench.core.fields import setting
from workbench.core.settings import LoopSettings
from workbench.core.text_forms import Points, format_points, points_form


@dataclass(frozen=True, kw_only=True)
class KSpaceTarget:
    """Which part of an MRI scan a run is for."""

    slice: int | None = setting(
        None, "For k-space: which slice; by default the middle one.", min=0, max=10**5
    )
    region: Points | None = setting(
        None,
        'For k-space: the box that lines are chosen for, by two corners as "row,column row,column".',
        text=points_form((2,), "two corners"),
    )


@dataclass(frozen=True, kw_only=True)
class KSpaceSettings(KSpaceTarget, LoopSettings):
    def region_mask(self, shape: tuple[int, int]) -> np.ndarray:
        """bool `shape`: the region, or else the whole image."""
        if self.region is None:
            return np.ones(shape, bool)
        (low, high), places = np.sort(self.region, axis=0).round(), np.moveaxis(np.indices(shape), 0, -1)
        if not (mask := ((places >= low) & (places <= high)).all(axis=-1)).any():
            raise InputError(
                f"region {format_points(self.region)} lies outside the {shape[0]} x {shape[1]} image"
            )
        return mask
