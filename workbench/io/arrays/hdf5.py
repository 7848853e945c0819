"""HDF5 through h5py: what every layout's reader shares, and files with no known layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  (registers Blosc, which zea compresses with)
import numpy as np

from workbench.core.errors import InputError
from workbench.io.arrays.stored import Stored, choose_variable
from workbench.io.failures import damage_reported
from workbench.io.limits import require_bytes

COMPLEX_FIELDS = (("real", "imag"), ("re", "im"), ("r", "i"))


@contextmanager
def opened_hdf5(path: Path) -> Iterator[h5py.File]:
    # Locks fail on read-only and network drives.
    with damage_reported("HDF5"), h5py.File(path, "r", locking=False) as file:
        yield file


def layout_of(path: Path) -> str | None:
    """One of "ismrmrd", "fastmri" and "zea", or None."""
    with opened_hdf5(path) as file:
        if ismrmrd_group(file) is not None:
            return "ismrmrd"
        if "layers" in file and "vars" in file:
            raise InputError("holds a Keras model's weights, not a scan")
        if "kspace" in file and ("ismrmrd_header" in file or "acquisition" in file.attrs):
            return "fastmri"
        is_old_zea = "data/image_sc" in file or ("probe" in file.attrs and "data" in file)
        return "zea" if is_old_zea or "zea_version" in file.attrs or "tracks/track_0/data" in file else None


def ismrmrd_group(file: h5py.File) -> h5py.Group | None:
    return next((item for item in file.values() if isinstance(item, h5py.Group) and "xml" in item), None)


def load_hdf5(path: Path, variable: str | None) -> Stored:
    with opened_hdf5(path) as file:
        shapes = {}

        def note(name: str, item: h5py.HLObject) -> None:
            # MATLAB keeps the contents of cells under names that start with #.
            if isinstance(item, h5py.Dataset) and item.shape and not name.startswith("#"):
                shapes[name] = item.shape

        file.visititems(note)
        return Stored(values_of(file[choose_variable(shapes, variable)]))


def values_of(dataset: h5py.Dataset) -> np.ndarray:
    """The whole dataset, with two-field records as complex numbers."""
    require_bytes(dataset.shape, dataset.dtype.itemsize)
    values = dataset[()]
    for real, imaginary in COMPLEX_FIELDS:
        if set(values.dtype.names or ()) == {real, imaginary}:
            return values[real] + np.complex64(1j) * values[imaginary]
    return values
