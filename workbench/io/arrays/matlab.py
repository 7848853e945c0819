"""MATLAB files: v5 through SciPy, v7.3 as the HDF5 that it is. A struct's fields are named struct/field."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import matfile_version

from workbench.io.arrays.stored import Stored, choose_variable
from workbench.io.failures import damage_reported
from workbench.io.limits import require_bytes


def load_matlab(path: Path, variable: str | None) -> Stored:
    with damage_reported("MATLAB"), path.open("rb") as file:
        if matfile_version(file)[0] == 2:
            from workbench.io.arrays.hdf5 import load_hdf5

            # HDF5 lists a column-major array's axes backwards.
            return Stored(load_hdf5(path, variable).values.T, is_column_major=True)
        for _, shape, _ in whosmat(file):
            require_bytes(shape, 4)
        arrays = dict(_arrays_in(loadmat(file, struct_as_record=False)))
    name = choose_variable({name: array.shape for name, array in arrays.items()}, variable)
    return Stored(arrays[name], is_column_major=True)


def _arrays_in(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if not isinstance(value, np.ndarray) or name.startswith("_"):
            continue
        if value.dtype.kind in "biufc":
            yield prefix + name, value
        elif value.size == 1 and hasattr(value.item(), "_fieldnames"):
            yield from _arrays_in(vars(value.item()), f"{prefix}{name}/")
