"""A mask or its probabilities in the formats that sequence programmers use."""

from pathlib import Path

import numpy as np

from workbench.core.errors import InputError
from workbench.export.files import new_file, write_csv

MASK_SUFFIXES = (".npy", ".mat", ".cfl", ".png", ".csv")
_BART_TIME = 10


def _in_bart_layout(values: np.ndarray, lines: bool, dimensions: tuple[int, int] | None) -> np.ndarray:
    """By default lines lie along BART's first phase-encoded axis, and samples as a 3D scan is read."""
    places = (_BART_TIME, dimensions[0] if dimensions else 1) if lines else dimensions or (2, 1)
    return np.moveaxis(values.reshape(*values.shape, *[1] * (max(places) - 1)), (0, 1), places)


def write_mask(
    values: np.ndarray, lines: bool, path: Path, bart_dimensions: tuple[int, int] | None = None
) -> None:
    """`values` are bool or in 0..1: (frames, ky) for `lines`, else (ky, kx).

    `bart_dimensions` are the scan's, as in `KSpace`. docs/formats.md has the layouts.
    """
    suffix, is_mask = path.suffix.lower(), values.dtype == bool
    if suffix == ".npy":
        with path.open("wb") as file:
            np.save(file, values)
    elif suffix == ".mat":
        from scipy.io import savemat

        savemat(path, {"mask" if is_mask else "probabilities": values})
    elif suffix == ".cfl":
        laid_out = _in_bart_layout(values, lines, bart_dimensions)
        path.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, laid_out.shape))}\n")
        path.write_bytes(laid_out.astype("<c8").tobytes(order="F"))
    elif suffix == ".png":
        from skimage.io import imsave

        imsave(path, np.rint(255 * values.astype(float)).astype(np.uint8), check_contrast=False)
    else:
        cells = np.argwhere(values) if is_mask else np.argwhere(np.ones(values.shape))
        heads = ["frame", "ky"] if lines else ["ky", "kx"]
        table = [[*cell, *([] if is_mask else [values[tuple(cell)]])] for cell in cells]
        write_csv(path, [heads + ([] if is_mask else ["probability"]), *table])


def export_mask(
    values: np.ndarray,
    lines: bool,
    path: Path,
    overwrite: bool = False,
    bart_dimensions: tuple[int, int] | None = None,
) -> None:
    if path.suffix.lower() not in MASK_SUFFIXES:
        raise InputError(
            f"{path}: the name must end in {', '.join(MASK_SUFFIXES)}, or in .seq for a sequence"
        )
    with new_file(path, overwrite, [".hdr"] * (path.suffix.lower() == ".cfl")) as partial:
        write_mask(values, lines, partial, bart_dimensions)
