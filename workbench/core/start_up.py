"""What makes a program start and end sooner. A library must not do these things to its caller."""

import atexit
import ctypes
import gc
import sys

_NEW_OBJECTS = 100_000
"""Between two collections of garbage, in place of Python's 700 or 2,000."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _KEPT_BYTES = -1, -3, 2**25
"""The names are those of glibc's mallopt, and the size is the most that it allows."""


def _skip_last_collections() -> None:
    """Python collects several more times as it shuts down, and skips what is frozen."""
    # triton, which torch's optimisers import, would report its frozen objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def tune_memory() -> None:
    """Collect garbage rarely, and keep freed memory for the next frame."""
    # Imports make about a million lasting objects, and the collector would walk them again and again.
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(_skip_last_collections)
    # By default glibc hands a frame's arrays back to the system, which must then clear each page afresh.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _KEPT_BYTES)
