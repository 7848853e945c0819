"""The largest inputs that are read. Each is checked against a header, before the data is loaded."""

from collections.abc import Sequence
from math import prod

from workbench.core.errors import InputError

MAX_FRAMES = 100_000
MAX_SIDE = 8192
MAX_BYTES = 8 * 2**30


def require_frames(count: int) -> None:
    if count > MAX_FRAMES:
        raise InputError(f"too long: {count:,} frames, and the limit is {MAX_FRAMES:,}")


def require_sides(rows: int, columns: int) -> None:
    if max(rows, columns) > MAX_SIDE:
        raise InputError(f"too large: {columns} x {rows} pixels, and the limit is {MAX_SIDE} a side")


def require_bytes(shape: Sequence[int], itemsize: int) -> None:
    size = prod(map(int, shape)) * itemsize
    if size > MAX_BYTES:
        raise InputError(f"too large: {size / 2**30:,.1f} GB of data, and the limit is {MAX_BYTES >> 30} GB")
