"""Formats that hold a bare array, which may be ultrasound or MRI: one reader a format."""

from pathlib import Path

from workbench.io.arrays.stored import Stored

ARRAY_FORMATS = ("numpy", "matlab", "hdf5", "nifti", "metaimage")


def load_array(path: Path, format_name: str, variable: str | None) -> Stored:
    """`format_name` is one of `ARRAY_FORMATS`."""
    if format_name == "numpy":
        from workbench.io.arrays.numpy_files import load_numpy

        return load_numpy(path, variable)
    if format_name == "matlab":
        from workbench.io.arrays.matlab import load_matlab

        return load_matlab(path, variable)
    if format_name == "hdf5":
        from workbench.io.arrays.hdf5 import load_hdf5

        return load_hdf5(path, variable)
    if format_name == "nifti":
        from workbench.io.arrays.nifti import load_nifti

        return load_nifti(path)
    from workbench.io.arrays.metaimage import load_metaimage

    return load_metaimage(path)
