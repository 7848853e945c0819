"""napari's ways in: drag and drop, File > Open and File > Open Sample."""

from collections.abc import Callable
from pathlib import Path

import napari
from napari.utils.notifications import show_error
from qtpy.QtCore import QTimer

from napari_plugin.layers import scan_layer
from napari_plugin.source import Source, open_source
from workbench import InputError
from workbench.export.saved_run import is_saved_run
from workbench.io import can_read


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple]] | None:
    if isinstance(path, str) and (can_read(path) or is_saved_run(Path(path))):
        return _read
    return None


def _read(path: str) -> list[tuple]:
    try:
        return _layers(open_source(Path(path)))
    except InputError as error:
        show_error(str(error))
        return [(None,)]


def echo_sample_layers() -> list[tuple]:
    return _layers(open_source(None))


def _layers(source: Source) -> list[tuple]:
    if viewer := napari.current_viewer():
        # Later, so that the layer is there for the workbench to adopt.
        QTimer.singleShot(0, lambda: viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench"))
    return [scan_layer(source)]
