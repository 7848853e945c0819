"""The Linewise engine, and its Python API. Importing it loads neither torch nor Qt."""

from workbench.api import LiveScan, Settings, correct, measure
from workbench.core.errors import InputError
from workbench.core.policies import Choice
from workbench.core.run import Run
from workbench.echo.beat_table import exclude_beat
from workbench.echo.recording import Recording
from workbench.export.exports import export_run
from workbench.export.provenance import command_line
from workbench.export.run_comparison import export_comparison
from workbench.export.saved_run import load_run, save_run
from workbench.export.summary import describe, summarise
from workbench.io import Hints, read, read_kspace
from workbench.mri.kspace import KSpace

__all__ = [
    "Choice",
    "Hints",
    "InputError",
    "KSpace",
    "LiveScan",
    "Recording",
    "Run",
    "Settings",
    "command_line",
    "correct",
    "describe",
    "exclude_beat",
    "export_comparison",
    "export_run",
    "load_run",
    "measure",
    "read",
    "read_kspace",
    "save_run",
    "summarise",
]
