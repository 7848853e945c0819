"""Scanning from Python. `workbench` itself has these names, and those of reading and exporting."""

from workbench.api.corrections import correct
from workbench.api.live import LiveScan
from workbench.api.scanning import measure
from workbench.api.settings import Settings

__all__ = ["LiveScan", "Settings", "correct", "measure"]
