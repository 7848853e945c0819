"""The `linewise` command: the engine's commands, and those that open a window."""

import os
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from napari_plugin.source import open_source
from workbench import InputError, Settings
from workbench.cli import app, main
from workbench.cli.options import Rate, Scale, with_settings

__all__ = ["main"]


@app.callback(invoke_without_command=True)
def _sample_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        _view(None, Settings())


def _view(
    path: Annotated[
        Path | None,
        typer.Argument(
            metavar="INPUT", help="A clip or a saved run; the sample if left out.", readable=False
        ),
    ] = None,
    settings: Settings = Settings(),  # noqa: B008
    screenshot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Run, save the window, and quit.")
    ] = None,
    cm_per_pixel: Scale = None,
    fps: Rate = None,
) -> None:
    """Open a clip or a saved run in the workbench."""
    if screenshot and screenshot.suffix.lower() != ".png":
        raise InputError(f"{screenshot}: the screenshot's name must end in .png")
    source = open_source(path)
    if cm_per_pixel is not None or fps is not None:
        source = replace(source, recording=source.recording.calibrated(cm_per_pixel, fps), saved=None)
    # Without these two checks, Qt ends the process with a stack trace or a core dump.
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise InputError("the window needs Qt: install napari-linewise with its [all] extra")
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise InputError("there is no display to open a window on; use `linewise run`, or xvfb-run")

    from napari_plugin import launch

    if screenshot:
        launch.screenshot(source, settings, screenshot)
    else:
        launch.show(source, settings, keep_playing=path is None)


app.command("view")(with_settings(_view))
