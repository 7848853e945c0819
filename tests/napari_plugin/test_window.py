import os
import sys
import threading
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial

import numpy as np
import pytest
from napari.qt import QtViewer
from napari.utils.notifications import notification_manager
from npe2 import PluginManifest
from npe2.manifest.utils import import_python_name
from PIL import Image
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication

from napari_plugin.case import Case
from napari_plugin.drops import DropFilter
from tests.io.writers import fan_clip, write_gif
from tests.napari_plugin.conftest import MAIN, WAIT_MS, python
from workbench import Settings, load_run, measure, save_run
from workbench.core import run as runs
from workbench.export.summary import frame_reading
from workbench.io import SUFFIXES
from workbench.published import dps


def test_every_manifest_command_imports():
    commands = PluginManifest.from_distribution("napari-linewise").contributions.commands
    assert [callable(import_python_name(command.python_name)) for command in commands] == [True] * 5


@pytest.mark.parametrize(
    "name",
    ["a.DCM", "I1", "A001", "IM000001", "1.2.840.7", "DICOMDIR"]
    + [f"a{suffix}" for kind in SUFFIXES if kind != "tiff" for suffix in SUFFIXES[kind]],
)
def test_the_manifest_claims_what_the_reader_reads(name):
    (reader,) = PluginManifest.from_distribution("napari-linewise").contributions.readers
    assert any(fnmatch(name.lower(), pattern) for pattern in reader.filename_patterns)
    assert not any(fnmatch("cells.tiff", pattern) for pattern in reader.filename_patterns)


def test_a_dropped_file_opens_without_a_question(viewer, bench, clip_file, settle):
    canvas = bench.window().findChild(QtViewer)
    canvas.installEventFilter(DropFilter(bench))
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(clip_file))])
    keys = (Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(canvas, QDragEnterEvent(QPoint(9, 9), *keys))
    QApplication.sendEvent(canvas, QDropEvent(QPointF(9, 9), *keys))
    assert bench.busy
    settle(bench)
    assert viewer.dims.nsteps[0] == 12


def test_the_sample_in_the_file_menu_opens_the_workbench(viewer, qtbot):
    viewer.open_sample("napari-linewise", "echo")
    qtbot.waitUntil(lambda: "Posterior mean" in viewer.layers)
    assert viewer.dims.nsteps[0] == 120


def test_the_window_agrees_with_the_api_and_shows_every_overlay(shown, viewer, loaded, clip_file, settle):
    loaded.panel.form.controls["lines"].value, loaded.panel.form.controls["seed"].value = 7, 3
    loaded.panel.run.native.click()
    settle(loaded)
    expected = measure(clip_file, lines=7, seed=3).trace()
    np.testing.assert_allclose(
        loaded.results.trace.estimate.yData, expected.trusted(expected.estimate), atol=2e-3
    )
    np.testing.assert_allclose(loaded.results.trace.reference.yData, expected.reference, atol=2e-3)
    band = loaded.results.trace.band.path().boundingRect()
    assert band.top() == pytest.approx(np.nanmin(expected.trusted(expected.low)), abs=0.01)

    assert loaded.controller.view.navigator.frame == 11
    for name in ("Full scan", "Posterior samples", "Posterior mean", "Uncertainty", "Saliency"):
        assert viewer.layers[name].data[11].max() > 0.2 * viewer.layers[name].contrast_limits[1]
    assert len(viewer.layers["Chosen lines"].data) == 7
    calipers = viewer.layers["Calipers"]
    centres = calipers.data[1:17, 0].reshape(4, 4, 2).mean(axis=1) * calipers.scale
    assert np.hypot(*centres[2] - centres[1]) == pytest.approx(expected.reference[11], abs=0.01)

    viewer.dims.set_current_step(0, 4)
    assert loaded.results.trace.cursor_line.value() == pytest.approx(4 / 30, abs=1e-3)
    loaded.results.trace.cursor_line.setValue(0.3)
    loaded.results.trace.cursor_line.sigDragged.emit(loaded.results.trace.cursor_line)
    assert viewer.dims.current_step[0] == 9


def test_step_pause_tune_and_stop(loaded, qtbot, settle, step_to):
    step_to(loaded, 2)
    loaded.panel.form.controls["lines"].value = 9
    loaded.panel.run.native.click()
    loaded.controller.pause()
    qtbot.wait(700)
    assert len(loaded.controller.run.steps) <= 3
    step_to(loaded, 4)
    loaded.panel.stop.native.click()
    settle(loaded)
    assert loaded.controller.run.lines.sum(axis=1).tolist() == [5, 5, 9, 9]
    assert "Stopped after 4 of 12" in loaded.panel.status.value


@pytest.mark.usefixtures("on_a_thread")
def test_the_window_keeps_ticking_while_a_frame_is_computed(loaded, qtbot, monkeypatch, settle):
    ticked, seen = threading.Event(), []

    def waits_for_the_window(*arguments, scan=runs.scan):
        seen.append(ticked.wait(30))
        yield from scan(*arguments)

    monkeypatch.setattr(runs, "scan", waits_for_the_window)
    loaded.controller.start()
    QTimer.singleShot(100, ticked.set)
    settle(loaded)
    assert seen == [True]


@pytest.mark.usefixtures("on_a_thread")
def test_a_failure_keeps_the_finished_frames_and_the_next_run_works(
    loaded, monkeypatch, settle, step_to, qtbot
):
    def out_of_memory(*arguments, scan=runs.scan):
        yield next(scan(*arguments))
        raise RuntimeError("out of memory")

    step_to(loaded, 1)
    loaded.controller.stop()
    with monkeypatch.context() as patch:
        patch.setattr(runs, "scan", out_of_memory)
        loaded.controller.start()
        settle(loaded)
    assert len(loaded.controller.run.steps) == 1
    assert "out of memory" in notification_manager.records[-1].message
    loaded.controller.step()
    qtbot.waitUntil(lambda: loaded.panel.status.value.startswith("Scanned 1 of 12"), timeout=WAIT_MS)
    loaded.controller.start()
    settle(loaded)
    assert len(loaded.controller.run.steps) == 12


def test_renaming_and_deleting_layers_during_a_run(shown, viewer, loaded, settle, step_to):
    viewer.layers["Full scan"].name = "Before"
    step_to(loaded, 1)
    viewer.layers["Before"].name = "Mine"
    viewer.layers.remove("Saliency")
    step_to(loaded, 2)
    assert "Saliency" not in viewer.layers
    viewer.layers.clear()
    settle(loaded)
    assert (len(viewer.layers), len(loaded.controller.run.steps)) == (0, 2)


def test_a_bad_file_is_a_notification_and_loses_nothing(viewer, loaded, tmp_path, step_to, qtbot):
    step_to(loaded, 1)
    for way, open_it in (("drop", partial(viewer.open, plugin="napari-linewise")), ("button", loaded.open)):
        (bad := tmp_path / f"{way}.dcm").touch()
        open_it(bad)
        qtbot.waitUntil(
            lambda bad=bad: any(
                r.message == f"{bad}: the file is empty" for r in notification_manager.records
            )
        )
        assert len(loaded.controller.run.steps) == 1


def test_save_and_reopen(viewer, loaded, tmp_path, settle, step_to, qtbot):
    step_to(loaded, 3)
    loaded.controller.stop()
    loaded.files.save(tmp_path)
    settle(loaded)
    assert not (tmp_path / "pinned-runs").exists()
    before, count = viewer.layers["Posterior mean"].data[2], len(viewer.layers)
    viewer.open(tmp_path, plugin="napari-linewise")
    qtbot.waitUntil(lambda: loaded.controller.case.saved is not None)
    np.testing.assert_array_equal(viewer.layers["Posterior mean"].data[2], before)
    assert (len(viewer.layers), len(load_run(tmp_path).steps)) == (count, 3)


def test_dragged_calipers_are_tracked(viewer, loaded, settle, step_to):
    step_to(loaded, 3)
    loaded.panel.place.native.click()
    points = viewer.layers["Your calipers"]
    assert str(viewer.layers.extent.units[-1]) == "centimeter"
    points.data = points.data[1:3] + np.array([[0, 0], [9, 0]])
    placed = np.hypot(*np.diff(points.data, axis=0)[0] * points.scale)
    loaded.controller.start()
    settle(loaded)
    run = loaded.controller.run
    assert (len(run.steps), run.lines[2].sum()) == (12, 256)
    assert run.steps[2].estimate[0] == pytest.approx(placed, rel=0.02)
    loaded.panel.place.native.click()
    assert loaded.panel.settings.task == "lvid"


def test_a_line_on_the_depth_marks_gives_a_scale(bench, tmp_path, settle, qtbot):
    bench.open(write_gif(tmp_path / "clip.gif", fan_clip(count=3)))
    settle(bench)
    bench.panel.calibrate.native.click()
    settle(bench)
    bench.files.dialog.length.setValue(4.5)
    bench.files.dialog.accept()
    settle(bench)
    assert bench.controller.run.recording.cm_per_pixel == pytest.approx((4.5 / 90, 4.5 / 90))
    assert bench.panel.reading.value.startswith("Unreliable")
    assert not bench.results.trace.unreliable.path().isEmpty()
    assert "Place calipers" in bench.panel.status.value


def test_opening_another_file_during_a_run_keeps_the_finished_frames(loaded, cine_file, settle, step_to):
    step_to(loaded, 2)
    loaded.open(cine_file)
    settle(loaded)
    assert (loaded.panel.shows_masks, loaded.masks.display.view.title) == (
        True,
        "Designed start, unchanged by training",
    )
    loaded.results.runs.table.cellDoubleClicked.emit(0, 0)
    settle(loaded)
    run = loaded.controller.run
    assert (len(run.steps), run.quantity.name) == (2, "LVID")
    assert loaded.panel.reading.value.startswith(frame_reading(run, 0))
    assert loaded.masks.display.panes is None


def test_a_good_frame_of_an_unreliable_run_says_so(bench, finished_run, tmp_path):
    steps = [
        replace(step, problem="the track is lost" * (at > 0)) for at, step in enumerate(finished_run.steps)
    ]
    run = replace(finished_run, steps=steps)
    bench.controller.open(Case(run.recording, tmp_path, saved=run))
    assert bench.panel.reading.value == f"{frame_reading(run, 0)}, in an unreliable run"
    bench.controller.view.navigator.go_to(1)
    assert bench.panel.reading.value == "Unreliable: the track is lost"


def test_another_scans_pins_are_not_saved_and_old_pins_are_replaced(bench, clip, tmp_path, settle):
    other = replace(clip.recording)
    runs = [
        measure(recording, frames=1, lines=lines) for recording, lines in ((other, 6), (clip.recording, 7))
    ]
    for run in runs:
        bench.results.runs.keep(Case(run.recording, tmp_path), run, pinned=True)
    bench.controller.open(Case(clip.recording, tmp_path, saved=measure(clip.recording, frames=1)))
    bench.files.save(tmp_path)
    settle(bench)
    assert [load_run(each).settings.lines for each in (tmp_path / "pinned-runs").iterdir()] == [7]
    bench.results.runs.table.item(1, 0).setCheckState(Qt.CheckState.Unchecked)
    for overwrite in (False, True):
        bench.files.save(tmp_path, overwrite)
        settle(bench)
        assert (tmp_path / "pinned-runs").exists() != overwrite


def test_an_ambiguous_file_asks_how_to_read_it(bench, cine, tmp_path, settle):
    np.save(tmp_path / "bytes.npy", np.abs(cine.images[0, 0] / 5).astype(np.uint8))
    bench.open(tmp_path / "bytes.npy")
    settle(bench)
    assert bench.files.dialog.comboBoxItems() == ["kspace", "echo"]
    bench.files.dialog.accept()
    settle(bench)
    assert bench.controller.run.lines.shape == (1, 24)


def test_a_reopened_run_does_not_bring_its_code_along(bench, clip, tmp_path, settle):
    (code := tmp_path / "mine.py").write_text("def mean(images): return images.mean(dim=(1, 2))")
    save_run(measure(clip.recording, frames=1, task=f"{code}:mean"), tmp_path / "run")
    bench.open(tmp_path / "run")
    settle(bench)
    assert (bench.panel.reading.value[:4], bench.panel.settings.task) == ("mean", "lvid")


@pytest.mark.usefixtures("on_a_thread")
def test_stop_ends_a_guided_frame_part_of_the_way(loaded, qtbot, settle, monkeypatch):
    steps = []
    monkeypatch.setattr(
        dps, "guidance", lambda *a, guidance=dps.guidance, **k: steps.append(1) or guidance(*a, **k)
    )
    loaded.panel.preset.value = "paper"
    loaded.controller.start()
    qtbot.waitUntil(lambda: len(steps) > 0, timeout=WAIT_MS)
    loaded.controller.stop()
    settle(loaded)
    assert (loaded.controller.run.steps, loaded.controller.failure, len(steps) < 500) == ([], None, True)


def test_the_paper_preset_and_bad_text_in_the_panel(bench):
    bench.panel.preset.value = "paper"
    assert bench.panel.settings == Settings.of("paper")
    bench.panel.form.controls["sampler"].value = "fast"
    assert (bench.panel.settings.prior, bench.panel.settings.steps) == ("plax-prior", 2)
    bench.panel.form.controls["force"].value = "3-"
    assert (bench.panel.settings.force, "numbers and ranges" in bench.panel.form.problem.value) == ((), True)


def test_closing_the_dock_during_a_run_takes_its_plots_along(shown, viewer, clip_file, qtbot):
    _, workbench = viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")
    workbench.open(clip_file)
    qtbot.waitUntil(
        lambda: bool(workbench.controller.run and workbench.controller.run.steps), timeout=WAIT_MS
    )
    workbench.deleteLater()
    qtbot.waitUntil(lambda: "Linewise results" not in viewer.window.dock_widgets)
    assert "linewise-work" not in [thread.name for thread in threading.enumerate()]

    viewer.layers.clear()
    viewer.add_image(np.zeros((3, 8, 8)), name="Mine", rgb=False)
    viewer.dims.set_current_step(0, 2)
    qtbot.wait(100)
    assert [layer.name for layer in viewer.layers] == ["Mine"]


def test_view_saves_a_screenshot_of_a_saved_run(finished_run, tmp_path):
    save_run(finished_run, tmp_path / "run")
    imports = "import sys; sys.addaudithook(lambda event, about: event == 'import' and print(about[0])); "
    result = python(imports + MAIN, "view", tmp_path / "run", "--screenshot", tmp_path / "window.png")
    assert result.returncode == 0, result.stderr
    # pyqtgraph takes whichever Qt binding is loaded.
    order = result.stdout.split()
    assert order.index("qtpy") < order.index("pyqtgraph")
    pixels = np.asarray(Image.open(tmp_path / "window.png").convert("RGB"), int)
    orange = np.abs(pixels - (230, 159, 0)).max(axis=-1) < 40
    assert orange[: len(pixels) // 2].sum() > 100


def test_on_windows_torch_is_loaded_before_qt():
    script = """
import os, sys, napari_plugin.cli
def first(event, about):
    if event == "import" and about[0].partition(".")[0] in ("torch", "qtpy", "napari"):
        print(about[0], flush=True), os._exit(0)
sys.addaudithook(first)
sys.platform = "win32"
import napari_plugin.launch"""
    assert python(script).stdout == "torch\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows must load torch first")
def test_the_window_scans_without_loading_torch_and_may_be_closed_meanwhile(clip_file):
    script = """
import sys, napari_plugin.cli as cli
def close_when_scanning():
    import napari
    from qtpy.QtCore import QTimer
    viewer = napari.current_viewer()
    workbench = viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")[1]
    workbench.controller.pause(), workbench.controller.step()
    def close():
        if workbench.controller.run.steps:
            print(workbench.controller.scanning, "torch" in sys.modules)
            timer.stop(), viewer.close()
    timer = QTimer(workbench)
    timer.timeout.connect(close)
    timer.start(20)
    napari.run()
cli.event_loop = close_when_scanning
"""
    result = python(script + MAIN, "view", clip_file)
    assert (result.returncode, result.stdout, "Traceback" in result.stderr) == (0, "True False\n", False)


def test_a_warning_does_not_freeze_a_run_and_closing_the_window_during_it_ends_the_process():
    script = """
import threading, numpy, napari_plugin.cli as cli
from workbench.core import run as runs
from workbench.export.summary import frame_reading
opened, closing = threading.Event(), threading.Event()
def warns(*arguments, scan=runs.scan):
    opened.wait()
    for frame, turn in enumerate(scan(*arguments)):
        frame == 1 and numpy.mean([])
        frame == 3 and closing.wait()
        yield turn
def close_when_scanning():
    import napari
    from napari.utils.notifications import notification_manager
    from qtpy.QtCore import QTimer
    viewer = napari.current_viewer()
    workbench = viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")[1]
    def close():
        if workbench.panel.status.value.startswith("Scanned 3 of 120"):
            print(viewer.title, any("empty slice" in each.message for each in notification_manager.records))
            timer.stop(), closing.set(), viewer.close()
    timer = QTimer(workbench)
    timer.timeout.connect(close)
    timer.start(20)
    QTimer.singleShot(0, opened.set)
    napari.run()
import napari_plugin.worker
napari_plugin.worker.can_scan_remotely = lambda _: False
runs.scan, cli.event_loop = warns, close_when_scanning
"""
    result = python(script + MAIN)
    assert (result.returncode, result.stdout.splitlines()[-1:]) == (0, ["sample:echo - Linewise True"]), (
        result.stderr
    )
    assert "Traceback" not in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_without_a_display_the_error_is_one_line(clip_file):
    headless = {
        k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    result = python(MAIN, "view", clip_file, env=headless)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
