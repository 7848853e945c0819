"""The Linewise engine, and its Python API. Importing it loads neither torch nor Qt."""

from workbench.api import measure
from workbench.errors import InputError
from workbench.export.saved_run import load_run, save_run
from workbench.export.summary import describe, summarise
from workbench.io import read
from workbench.recording import Recording
from workbench.run import Run
from workbench.settings import Settings

__all__ = [
    "InputError",
    "Recording",
    "Run",
    "Settings",
    "describe",
    "load_run",
    "measure",
    "read",
    "save_run",
    "summarise",
]
