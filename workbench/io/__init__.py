"""Read ultrasound into a `Recording` and MRI into a `KSpace`. Readers import their libraries when called."""

from workbench.io.formats import SUFFIXES, VIDEO_SUFFIXES, can_read
from workbench.io.inputs import Ambiguous, Hints, open_input, opened, read, read_kspace, read_screen

__all__ = [
    "SUFFIXES",
    "VIDEO_SUFFIXES",
    "Ambiguous",
    "Hints",
    "can_read",
    "open_input",
    "opened",
    "read",
    "read_kspace",
    "read_screen",
]
