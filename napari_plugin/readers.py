"""napari's ways in: drag and drop, File > Open and File > Open Sample."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QTimer

from napari_plugin.case import Case, open_case, open_or_ask
from napari_plugin.halves import half_of
from napari_plugin.layers import scan_layer
from napari_plugin.messages import report
from sample_data.samples import CINE, ECHO, SCANNER
from workbench import InputError
from workbench.export.saved_run import is_saved_run
from workbench.io import can_read
from workbench.io.listing import cine_at, common_input

Paths = str | Path | list[str]
_NO_LAYER: list[tuple] = [(None,)]


def get_reader(path: Paths) -> Callable[[Paths], list[tuple]] | None:
    """Several files are taken only if they are the frames of one clip or scan. napari names the argument."""
    found = _input_of(path)
    return _read if found and (is_saved_run(found) or can_read(found) or cine_at(found)) else None


def _input_of(paths: Paths) -> Path | None:
    """napari gives a list for a stack, even of one file."""
    return common_input([Path(path) for path in (paths if isinstance(paths, list) else [paths])])


def _with_workbench(then: Callable[..., object]) -> None:
    """Later, so that the layer is there for the workbench to adopt."""
    if viewer := napari.current_viewer():
        QTimer.singleShot(
            0, lambda: then(viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")[1])
        )


def _read(paths: Paths) -> list[tuple]:
    path = _input_of(paths)
    assert path, "get_reader took these paths"
    try:
        opened = open_or_ask(path)
    except InputError as error:
        report(error)
        return _NO_LAYER
    if isinstance(opened, Case):
        return _layers(opened)
    _with_workbench(lambda workbench: workbench.open(path))
    return _NO_LAYER


def echo_sample_layers() -> list[tuple]:
    return _layers(open_case(ECHO))


def cine_sample_layers() -> list[tuple]:
    return _layers(open_case(CINE))


def scanner_sample_layers() -> list[tuple]:
    return _layers(open_case(SCANNER))


def _layers(case: Case) -> list[tuple]:
    _with_workbench(
        lambda workbench: (
            workbench.catch_up(),
            workbench.panel.show_masks(half_of(case.recording).opens_on_masks(case)),
        )
    )
    return [scan_layer(case)]
