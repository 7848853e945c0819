"""The `linewise` command: the engine's commands, and those that open a window."""

import gc
import os
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from napari_plugin.case import Case, open_or_ask
from sample_data.samples import ECHO, SAMPLES
from workbench import InputError, Settings
from workbench.api.opening import InputOptions, names_scanner
from workbench.cli import app, main
from workbench.cli.options import Input, with_settings
from workbench.cohort.sweep import is_cohort
from workbench.io import Ambiguous

__all__ = ["main"]


@app.callback(invoke_without_command=True)
def _sample_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        _view(Settings(), InputOptions())


def event_loop() -> None:
    """Returns when the user closes the window."""
    import napari

    napari.run()


def _require_window() -> None:
    """Without these two checks, Qt ends the process with a stack trace or a core dump."""
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise InputError("the window needs Qt: install napari-linewise with its [all] extra")
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise InputError("there is no display to open a window on; use `linewise run`, or xvfb-run")


def _view(
    settings: Settings,
    input_options: InputOptions,
    path: Input = ECHO,
    screenshot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Run, save the window, and quit.")
    ] = None,
) -> None:
    """Open an input, a study folder, a cohort or a live scanner in the workbench."""
    if screenshot and names_scanner(path) and path not in SAMPLES and settings.frames is None:
        raise InputError("a live scan has no end to take the screenshot at; give `frames`")
    if screenshot and screenshot.suffix.lower() != ".png":
        raise InputError(f"{screenshot}: the screenshot's name must end in .png")
    opened = None if is_cohort(path) else open_or_ask(path, input_options)
    if isinstance(opened, Case):
        opened = replace(opened, slice=settings.slice) if settings.slice is not None else opened
        opened.recording.modality.accept(settings)
        _ = opened.pictures  # refuses a slice that is not there
    elif screenshot and isinstance(opened, Ambiguous):
        raise opened
    elif screenshot and isinstance(opened, list):
        raise InputError(f"{path}: holds {len(opened)} clips; name one of them")
    _require_window()

    # Start-up makes very many lasting objects, and napari collects garbage whenever a layer goes.
    gc.disable()
    from napari_plugin import launch

    viewer, workbench = launch.open_window()
    gc.freeze()
    gc.enable()
    if isinstance(opened, Case):
        sampler = {
            name: getattr(settings, name) for name in ("steps", "prior") if "sampler" in settings.given()
        }
        workbench.files.begin(opened, **settings.given() | sampler)
    elif opened is None:
        workbench.open(path)
    else:
        workbench.panel.form.show(settings)
        workbench.files.show(opened, path, input_options)
    if screenshot:
        launch.screenshot(viewer, workbench, screenshot)
    else:
        event_loop()


app.command("view")(with_settings(_view))
