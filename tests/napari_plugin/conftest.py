import gc
import subprocess
import sys

import pytest
from npe2 import PluginManifest
from qtpy.QtWidgets import QFileDialog

WAIT_MS = 90_000
MAIN = "from napari_plugin.cli import main; main()"


def python(script, *arguments, **options):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, **options)


@pytest.fixture
def shown():
    """Puts the viewer on the screen. Drawing it in software is most of a test's time, so a test asks."""


@pytest.fixture
def viewer(make_napari_viewer, npe2pm, request):
    npe2pm.register(PluginManifest.from_distribution("napari-linewise"))
    # As in the application: napari collects garbage whenever a layer goes, and need not walk the libraries.
    gc.freeze()
    return make_napari_viewer(show="shown" in request.fixturenames)


@pytest.fixture
def bench(viewer):
    _, workbench = viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")
    yield workbench
    workbench.controller.close()
    workbench.masks.learning.close()
    workbench.sweeping.close()
    workbench.learning.close()


@pytest.fixture
def loaded(viewer, bench, clip_file, qtbot):
    viewer.open(clip_file, plugin="napari-linewise")
    qtbot.waitUntil(lambda: bench.controller.case is not None)
    return bench


@pytest.fixture
def on_a_thread(monkeypatch):
    """Keeps scans in this process, where a test can replace their parts."""
    monkeypatch.setattr("napari_plugin.worker.can_scan_remotely", lambda _: False)


@pytest.fixture
def settle(qtbot):
    def wait(bench):
        bench.catch_up()
        qtbot.waitUntil(lambda: not bench.busy, timeout=WAIT_MS)

    return wait


@pytest.fixture
def step_to(qtbot):
    def step(bench, frames):
        for _ in range(frames - len(bench.controller.run.steps)):
            bench.panel.step.native.click()
        qtbot.waitUntil(lambda: bench.panel.status.value.startswith(f"Scanned {frames} "), timeout=WAIT_MS)

    return step


@pytest.fixture
def answer(monkeypatch, settle):
    """Press a button, and answer its file dialog with a path and, for an export, the start of a filter."""

    def press(bench, control, path, kind=None):
        def save_as(_parent, _title, _folder, filters, **_):
            return str(path), next(each for each in filters.split(";;") if each.startswith(kind))

        monkeypatch.setattr(QFileDialog, "getSaveFileName", save_as)
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        bench.catch_up()
        assert control.enabled
        control.native.click()
        if control is bench.panel.export:
            next(each for each in bench.files.menu.actions() if each.text().startswith(kind)).trigger()
            bench.files.menu.close()
        settle(bench)

    return press
