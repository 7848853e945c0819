"""MetaImage (.mha, or .mhd beside its data). Its library, ITK, is too large for so simple a header."""

import zlib
from math import prod
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import numpy as np

from workbench.core.errors import InputError
from workbench.io.arrays.stored import Stored, declared_steps
from workbench.io.failures import damage_reported
from workbench.io.limits import require_bytes

TYPES = {"UCHAR": "u1", "CHAR": "i1", "USHORT": "u2", "SHORT": "i2", "UINT": "u4", "INT": "i4"}
TYPES |= {"ULONG_LONG": "u8", "LONG_LONG": "i8", "FLOAT": "f4", "DOUBLE": "f8"}
LONGEST_LINE = 4096


def load_metaimage(path: Path) -> Stored:
    """The axes are column, row, the others, then colour if there is any."""
    with damage_reported("MetaImage"):
        with path.open("rb") as file:
            header, offset = _header(file), file.tell()
        is_big_endian = "true" in (
            header.get(f"{key}ByteOrderMSB", "").lower() for key in ("BinaryData", "Element")
        )
        dtype = np.dtype((">" if is_big_endian else "<") + TYPES[header["ElementType"].removeprefix("MET_")])
        shape = (int(header.get("ElementNumberOfChannels", 1)), *map(int, header["DimSize"].split()))
        require_bytes(shape, dtype.itemsize)
        size = prod(shape) * dtype.itemsize
        if header["ElementDataFile"].upper() != "LOCAL":
            path, offset = _data_file(path, header["ElementDataFile"]), int(header.get("HeaderSize", 0))
            offset = path.stat().st_size - size if offset < 0 else offset
        if header.get("CompressedData", "").lower() == "true":
            data = zlib.decompressobj().decompress(path.read_bytes()[offset:], size)
            values = np.frombuffer(data, dtype).reshape(shape, order="F")
        else:
            values = np.memmap(path, dtype, "r", offset, shape, order="F")
        steps = [float(step) for step in header.get("ElementSpacing", "").split()]
    values = values[0] if len(values) == 1 else np.moveaxis(values, 0, -1)
    return Stored(values, image_axes=(1, 0), is_column_major=True, step_mm=declared_steps(steps))


def data_file_of(path: Path) -> Path:
    """The file that holds a header's pixels, which may be the header's own."""
    with damage_reported("MetaImage"), path.open("rb") as file:
        name = _header(file)["ElementDataFile"]
    return path if name.upper() == "LOCAL" else _data_file(path, name)


def _header(file: BinaryIO) -> dict[str, str]:
    header: dict[str, str] = {}
    while "ElementDataFile" not in header:
        line = file.readline(LONGEST_LINE)
        if line.isspace():
            continue
        key, value = line.decode(errors="replace").split("=", 1)
        header[key.strip()] = value.strip()
    return header


def _data_file(header_path: Path, name: str) -> Path:
    """Always beside the header, so that a header cannot point at another of the user's files."""
    path = header_path.with_name(PureWindowsPath(name).name)
    if not path.is_file():
        raise InputError("the header's data file is not beside it").at(path.name)
    return path
