"""A `KSpace` for files that hold pictures and no raw data."""

import numpy as np

from workbench.mri.kspace import KSpace


def from_magnitudes(
    images: np.ndarray,
    times_s: np.ndarray | None,
    cm_per_pixel: tuple[float, float] | None,
    notes: tuple[str, ...],
    limit: int | None,
) -> KSpace:
    """The first `limit` frames of real (slices, frames, rows, columns)."""
    images = np.array(images[:, :limit], np.complex64, order="C")
    return KSpace(
        images=images,
        acquired=np.ones(images.shape[1:], bool),
        has_phase=False,
        times_s=None if times_s is None else times_s[:limit],
        cm_per_pixel=cm_per_pixel,
        notes=(
            *notes,
            "The file holds magnitude images, so its k-space is computed from them, not measured.",
        ),
    )
