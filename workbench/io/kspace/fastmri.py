"""fastMRI HDF5: `kspace` is (slices, [coils,] readout, phase), with zeros where nothing was acquired."""

from pathlib import Path

import numpy as np

from workbench.core.errors import InputError
from workbench.io.arrays.hdf5 import opened_hdf5, values_of
from workbench.io.kspace.encoding import parse_encoding
from workbench.io.kspace.raw import Raw, nonzero_samples


def read_fastmri(path: Path) -> Raw:
    with opened_hdf5(path) as file:
        values = values_of(file["kspace"])
        encoding = parse_encoding(file["ismrmrd_header"][()]) if "ismrmrd_header" in file else None
    if values.ndim not in (3, 4) or not np.iscomplexobj(values):
        raise InputError(f"its kspace, {values.dtype} of shape {values.shape}, is not laid out as fastMRI's")
    samples = values.reshape(len(values), 1, -1, *values.shape[-2:]).swapaxes(-1, -2)
    raw = Raw(samples.astype(np.complex64, copy=False), nonzero_samples(samples))
    return encoding.applied_to(raw) if encoding else raw
