"""A user's own mask, in the formats that masks are exported in."""

from pathlib import Path

import numpy as np

from workbench.core.errors import InputError
from workbench.io.failures import damage_reported, named
from workbench.io.kspace.bart import bart_values


def read_mask(path: Path, shape: tuple[int, int] | None = None) -> np.ndarray:
    """bool (frames, ky), or (ky, kx) for single samples. It is turned or repeated to fit `shape`."""
    with named(path):
        if not path.is_file():
            raise InputError("no such file")
        values = _values(path, shape)
        if not np.isin(values, (0, 1)).all() or not values.any():
            raise InputError("a mask must hold only 0 and 1, and at least one 1")
        mask = values.astype(bool).squeeze()
        if mask.ndim == 3 and (
            whole := [axis for axis in (2, 0, 1) if (mask.any(axis) == mask.all(axis)).all()]
        ):
            mask = np.asarray(mask.any(whole[0]))
        mask = np.atleast_2d(mask)
        if shape is None and mask.ndim == 2:
            return mask
        for turned in (mask, mask.T):
            if shape and turned.shape in (shape, (1, shape[1])):
                return np.broadcast_to(turned, shape).copy()
        raise InputError(f"the mask has the shape {values.shape}, where {shape or '(frames, ky)'} is needed")


def _values(path: Path, shape: tuple[int, int] | None) -> np.ndarray:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with damage_reported("NumPy"):
            return np.load(path)
    if suffix == ".mat":
        return _from_matlab(path)
    if suffix in (".cfl", ".hdr"):
        return bart_values(path).T
    if suffix == ".png":
        from PIL import Image

        with damage_reported("PNG"), Image.open(path) as picture:
            greys = np.asarray(picture.convert("L"))
        return greys / max(greys.max(), 1)
    if suffix == ".csv":
        return _from_table(path, shape)
    raise InputError("a mask's name must end in .npy, .mat, .cfl, .png or .csv")


def _from_matlab(path: Path) -> np.ndarray:
    """The readers of scans take only what could be an image, which a row of lines cannot."""
    import h5py
    from scipy.io import loadmat

    with damage_reported("MATLAB"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                arrays = {name: each[()].T for name, each in file.items() if isinstance(each, h5py.Dataset)}
        else:
            arrays = {name: each for name, each in loadmat(path).items() if not name.startswith("__")}
    if "mask" not in arrays and len(arrays) != 1:
        raise InputError("must hold one array, or one that is named mask")
    return np.asarray(arrays.get("mask", next(iter(arrays.values()))))


def _from_table(path: Path, shape: tuple[int, int] | None) -> np.ndarray:
    """A row for each entry under a heading, as exported, or else the mask itself."""
    with damage_reported("CSV"):
        lines = path.read_text("utf-8-sig").splitlines()
        heads = [head.strip().lower() for head in lines[0].split(",")]
        table = np.loadtxt(lines["ky" in heads :], delimiter=",", ndmin=2)
        if "ky" not in heads:
            return table
        cells = table[:, [heads.index(name) for name in (("ky", "kx") if "kx" in heads else ("frame", "ky"))]]
    if shape is None:
        raise InputError("a table of lines does not say how many the scan has; give `size` and `frames`")
    if "probability" in heads or (cells % 1).any() or (cells < 0).any() or (cells >= shape).any():
        raise InputError(f"the table must list whole indices, counted from 0, inside {shape}")
    mask = np.zeros(shape, bool)
    mask[*cells.astype(int).T] = True
    return mask
