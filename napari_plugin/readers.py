"""napari's ways in: drag and drop, File > Open and File > Open Sample."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QTimer

from napari_plugin.layers import scan_layer
from napari_plugin.messages import report
from napari_plugin.source import Source, open_or_ask, open_source
from sample_data.samples import CINE, ECHO
from workbench import InputError
from workbench.export.saved_run import is_saved_run
from workbench.io import can_read

_NO_LAYER: list[tuple] = [(None,)]


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple]] | None:
    if isinstance(path, str) and (is_saved_run(Path(path)) or can_read(path)):
        return _read
    return None


def _with_workbench(then: Callable[..., object]) -> None:
    """Later, so that the layer is there for the workbench to adopt."""
    if viewer := napari.current_viewer():
        QTimer.singleShot(
            0, lambda: then(viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")[1])
        )


def _read(path: str) -> list[tuple]:
    try:
        opened = open_or_ask(Path(path))
    except InputError as error:
        report(error)
        return _NO_LAYER
    if isinstance(opened, Source):
        return _layers(opened)
    _with_workbench(lambda workbench: workbench.open(Path(path)))
    return _NO_LAYER


def echo_sample_layers() -> list[tuple]:
    return _layers(open_source(ECHO))


def cine_sample_layers() -> list[tuple]:
    return _layers(open_source(CINE))


def _layers(source: Source) -> list[tuple]:
    _with_workbench(
        lambda workbench: (workbench.catch_up(), workbench.panel.show_masks(source.opens_on_masks))
    )
    return [scan_layer(source)]
