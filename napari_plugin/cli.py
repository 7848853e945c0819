"""The `linewise` command: the engine's commands, and those that open a window."""

import gc
import os
import sys
from concurrent.futures import Future
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from napari_plugin.case import Case, Opened, open_or_ask
from napari_plugin.torch_setup import leave_a_core
from sample_data.samples import ECHO, SAMPLES
from workbench import InputError, Settings
from workbench.api.opening import InputOptions, names_scanner
from workbench.api.remote_scan import can_scan_remotely, prepare_remote_scan
from workbench.api.second_process import second_process
from workbench.cli import app, main
from workbench.cli.options import Input, with_settings
from workbench.cohort.sweep import is_cohort
from workbench.export.saved_run import is_saved_run
from workbench.io import Ambiguous

__all__ = ["main"]

_SWITCH_S = 0.0005
"""How long a scan's thread waits for the interpreter while the window draws. Python's is 5 ms."""


@app.callback(invoke_without_command=True)
def _sample_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        _view(Settings(), InputOptions())


def event_loop() -> None:
    """Returns when the user closes the window."""
    import napari

    napari.run()


def _lack_of_window() -> str | None:
    """Without these two checks, Qt ends the process with a stack trace or a core dump."""
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "the window needs Qt: install napari-linewise with its [all] extra"
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        return "there is no display to open a window on; use `linewise run`, or xvfb-run"
    return None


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
    try:
        _show(_opening(path, input_options, settings), settings, input_options, path, screenshot)
    finally:
        second_process().end()


def _opening(path: Path, options: InputOptions, settings: Settings) -> Future[Opened | None]:
    """The second process reads a file and then loads torch, while this one starts napari."""
    opening: Future[Opened | None] = Future()
    if is_cohort(path):
        opening.set_result(None)
    elif is_saved_run(path) or (names_scanner(path) and path not in SAMPLES):
        # These hold what cannot leave a process: a temporary folder, or a device.
        opening.set_result(open_or_ask(path, options))
    else:
        if path in SAMPLES:
            # The simulator runs on torch, whose threads would spin on the core that napari is starting on.
            second_process().submit(leave_a_core)
        opening = second_process().submit(open_or_ask, path, options)
        if can_scan_remotely(settings):
            prepare_remote_scan(settings)
    return opening


def _checked(opened: Opened | None, settings: Settings, path: Path, unattended: bool) -> Opened | None:
    if isinstance(opened, Case):
        opened = replace(opened, slice=settings.slice) if settings.slice is not None else opened
        opened.recording.modality.accept(settings)
        _ = opened.pictures  # refuses a slice that is not there
    elif unattended and isinstance(opened, Ambiguous):
        raise opened
    elif unattended and isinstance(opened, list):
        raise InputError(f"{path}: holds {len(opened)} clips; name one of them")
    return opened


def _show(
    opening: Future[Opened | None],
    settings: Settings,
    input_options: InputOptions,
    path: Path,
    screenshot: Path | None,
) -> None:
    """The window appears only once the input is known to be usable."""
    if lack := _lack_of_window():
        _checked(opening.result(), settings, path, bool(screenshot))
        raise InputError(lack)
    # Start-up makes very many lasting objects, and napari collects garbage whenever a layer goes.
    gc.disable()
    from napari_plugin import launch

    if opening.done():
        opening.result()  # A file that cannot be read is usually known by now.
    viewer, workbench = launch.open_window(show=False)
    launch.load_what_layers_need()
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(_SWITCH_S)
    try:
        opened = _checked(opening.result(), settings, path, bool(screenshot))
    except BaseException:
        viewer.close()
        raise
    launch.show_window(viewer, workbench)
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
