"""Whole jobs in the real window, as the guides describe them."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import qtpy
from napari.qt import QtViewer
from qtpy.QtCore import QPointF, Qt
from qtpy.QtWidgets import QFileDialog

from sample_data.cine import simulate_cine
from sample_data.samples import echo_sample
from tests.conftest import on_screen
from tests.io.writers import region, write_dicom
from tests.napari_plugin.conftest import WAIT_MS
from workbench import load_run
from workbench.export.saved_masks import load_masks
from workbench.training import masks

_CORRECTING_STORIES = (
    "clinician_corrects_saves_reopens_and_reports",
    "user_corrects_fine_tunes_and_uses_their_model",
)


def click(*controls):
    for control in controls:
        assert control.enabled
        control.native.click()


@pytest.fixture
def study(tmp_path, clip_file):
    recording, folder = echo_sample(), tmp_path / "study"
    (folder / "series").mkdir(parents=True)
    shutil.copy(clip_file, folder / "IM1")
    frames = np.stack([on_screen(frame, recording) for frame in recording.frames[:90]])
    write_dicom(
        folder / "series" / "IM2",
        frames,
        [region((0, 0, *np.subtract(recording.shape[::-1], 1).tolist()))],
        FrameTime=33.333,
    )
    return folder


def test_a_clinician_measures_a_clip_of_a_study_and_reports_it(
    shown, viewer, bench, study, tmp_path, settle, answer, qtbot
):
    panel, results, navigator = bench.panel, bench.results, bench.controller.view.navigator
    answer(bench, panel.open_folder, study)
    thumbnails = bench.files.dialog.thumbnails
    assert [thumbnails.item(row).text() for row in range(2)] == ["IM1\n12 frames", "IM2\n90 frames"]
    qtbot.mouseClick(
        thumbnails.viewport(),
        Qt.MouseButton.LeftButton,
        pos=thumbnails.visualItemRect(thumbnails.item(1)).center(),
    )
    qtbot.waitUntil(lambda: bench.controller.scanning, timeout=WAIT_MS)
    assert viewer.canvas.overlays.scale_bar.visible
    assert str(viewer.layers.extent.units[-1]) == "centimeter"

    found = bench.controller.run.recording.sector
    click(panel.stop, panel.sector)
    settle(bench)
    far = bench.files.dialog.handles["far"]
    far.setPos(far.pos() - QPointF(0, 20))
    bench.files.dialog.accept()
    settle(bench)
    run = bench.controller.run
    assert run.recording.sector.radii[1] == pytest.approx(found.radii[1] - 20, abs=0.5)
    qtbot.waitUntil(lambda: navigator.playing and 0 < navigator.frame < 89, timeout=WAIT_MS)

    canvas = bench.window().findChild(QtViewer)
    spot = results.trace.mapFromScene(
        results.trace.getViewBox().mapViewToScene(QPointF(1.0, run.steps[30].estimate[0]))
    )
    qtbot.mouseClick(results.trace.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    bench.catch_up()
    start = navigator.frame
    assert (abs(start - 30) <= 1, navigator.playing) == (True, False)
    for key, frame in ((Qt.Key.Key_Right, start + 1), (Qt.Key.Key_Left, start)):
        qtbot.keyClick(canvas, key)
        assert navigator.frame == frame
    qtbot.keyClick(canvas, Qt.Key.Key_Period)
    assert navigator.frame == min(mark for mark in navigator.marks if mark > start)
    frame, pictures = navigator.frame, bench.controller.case.pictures
    for _ in range(2):
        qtbot.keyClick(canvas, Qt.Key.Key_BracketRight)
    np.testing.assert_array_equal(
        viewer.layers["Posterior samples"].data[frame], pictures.render(run.beliefs[frame].samples[1])
    )
    acquired, full = (viewer.layers[name].data[frame] for name in ("Acquired lines", "Full scan"))
    assert 0.02 < (acquired > 0).sum() / (full > 0).sum() < 0.12
    results.setCurrentWidget(results.m_mode)
    assert results.m_mode.strip.image.shape[1] == 90

    results.setCurrentWidget(results.table)
    assert results.table.rowCount() == 4
    assert results.table.horizontalHeader().length() < 1000  # the tab's width on a laptop
    results.table.item(2, 0).setCheckState(Qt.CheckState.Unchecked)
    columns = range(1, results.table.columnCount())
    average, left_out, kept = ([results.table.item(row, at).text() for at in columns] for row in (0, 2, 3))
    assert average == kept != left_out
    answer(bench, panel.export, tmp_path / "report", "Report")
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")


def test_a_researcher_tunes_compares_exports_and_comes_back(
    shown, viewer, loaded, linewise, tmp_path, settle, step_to, answer, qapp
):
    panel, results, controller = loaded.panel, loaded.results, loaded.controller
    step_to(loaded, 2)
    panel.form.controls["samples"].value = 2
    results.setCurrentWidget(results.lines)
    results.lines.selection.setRegion((200, 201))
    click(results.lines.buttons["force"])
    results.lines.selection.setRegion((0, 90))
    click(results.lines.buttons["forbid"], panel.run)
    settle(loaded)
    first = controller.run
    assert [step.settings.samples for step in first.steps[:4]] == [4, 4, 2, 2]
    assert first.lines[2:, 200:202].all()
    assert not first.lines[2:, :91].any()
    np.testing.assert_array_equal(results.lines.scores.yData, first.steps[11].scores)
    assert len(results.lines.history.xData) == 60

    click(panel.pin, results.lines.buttons["free"])
    controller.view.navigator.go_to(6)
    panel.form.controls["lines"].value, panel.form.controls["policy"].value = 9, "gig"
    click(panel.rerun)
    settle(loaded)
    second = controller.run
    np.testing.assert_array_equal(second.lines[:6], first.lines[:6])
    click(panel.pin)
    assert [results.runs.table.item(row, 5).text() for row in range(2)] == ["60", "84"]
    assert len(results.runs.plot.listDataItems()) == 4

    for name, kind in (("both.svg", "Comparison"), ("movie.mp4", "Movie"), ("arrays.npz", "Arrays")):
        answer(loaded, panel.export, tmp_path / name, kind)
        assert panel.status.value == f"Saved {name}."
    np.testing.assert_array_equal(np.load(tmp_path / "arrays.npz")["lines"], second.lines)
    click(panel.command)
    assert linewise(*shlex.split(qapp.clipboard().text())[1:], "--out", tmp_path / "again")[0] == 0
    np.testing.assert_array_equal(load_run(tmp_path / "again").lines, second.lines)

    controller.view.navigator.go_to(8)
    viewer.layers["Saliency"].visible = False
    results.setCurrentWidget(results.m_mode)
    answer(loaded, panel.save, tmp_path / "run")
    before = controller.view.state()
    viewer.layers.clear()
    loaded.catch_up()
    for row in range(2):
        results.runs.table.item(row, 0).setCheckState(Qt.CheckState.Unchecked)
    results.setCurrentIndex(0)
    answer(loaded, panel.open_folder, tmp_path / "run")
    assert (
        controller.view.state()
        == before
        == {"frame": 8, "sample": 0, "tab": "M-mode", "hidden": ["Saliency"]}
        | {"layout": "LARGE", "picture": "Full scan", "close_up": None}
    )
    assert [pin.lines.tolist() for pin in results.runs.pinned] == [
        first.lines.tolist(),
        second.lines.tolist(),
    ]
    assert results.runs.pinned[1] is controller.run


def test_a_physicist_learns_a_mask_and_scans_a_region(
    shown, viewer, bench, cine_file, tmp_path, settle, answer, qtbot, monkeypatch
):
    monkeypatch.setattr(masks, "_TUNING_BATCHES", 1)
    controls, masking = bench.panel.masks, bench.masks
    bench.open(cine_file)
    settle(bench)
    assert (masking.display.view.title, viewer.layers["Drawn mask"].data.sum()) == (
        "Designed start, unchanged by training",
        20 * 16,
    )
    assert masking.display.view.error < 0.032
    controls.form.update(noise=0.1)
    controls.form.controls["rate"].value = 0.31
    settle(bench)
    assert (masking.display.view.title, viewer.layers["Drawn mask"].data.sum()) == (
        "Closed-form preview",
        20 * 25,
    )

    controls.form.update(size=16, frames=6, steps=40, noise=0.0)
    controls.baselines.value = False
    click(controls.learn)
    curve = bench.results.losses.curves["learned"]
    qtbot.waitUntil(
        lambda: masking.display.view.title == "In training" and len(curve.getData()[0]) > 0, timeout=WAIT_MS
    )
    masking.learning.stop()
    settle(bench)
    stopped_at, early = (
        masking.learning.training.learner.steps_done,
        viewer.layers["Mask probabilities"].data.copy(),
    )
    assert (controls.learn.text, stopped_at < 40) == ("Resume", True)
    learner = masking.learning.training.learner
    click(controls.learn)
    settle(bench)
    assert (masking.learning.training.learner, learner.steps_done, masking.display.view.title) == (
        learner,
        40,
        learner.model.titles["learned"],
    )
    assert controls.progress.native.text() == "100%"
    assert stopped_at >= 20 or (viewer.layers["Mask probabilities"].data != early).any()
    click(controls.compare)
    settle(bench)
    assert float(bench.results.losses.table.item(0, 1).text()) == pytest.approx(
        masking.display.view.error, abs=1e-4
    )
    assert "Use Score on… for a held-out one" in bench.panel.status.value
    trained_on = bench.results.losses.table.item(0, 1).text()
    np.savez(
        other := tmp_path / "other.npz", cine=np.abs(simulate_cine(3, frames=9, size=30, slices=1).images)
    )
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(other), ""))
    click(controls.hold_out)
    settle(bench)
    assert bench.panel.status.value == "Scored on the held-out scan."
    assert bench.results.losses.table.item(0, 1).text() != trained_on
    answer(bench, controls.export, tmp_path / "cine.seq", "Sequence")
    assert "LIN" in (tmp_path / "cine.seq").read_text()
    answer(bench, controls.export, tmp_path / "mask.npy", "Mask")
    answer(bench, controls.save, tmp_path / "masks")
    np.testing.assert_array_equal(
        np.load(tmp_path / "mask.npy"), load_masks(tmp_path / "masks").masks["learned"][..., 0]
    )

    bench.panel.show_masks(False)
    bench.catch_up()
    click(bench.panel.place)
    viewer.layers["Your region"].data = [np.array([[20, 30], [20, 50], [45, 50], [45, 30]])]
    click(bench.panel.run)
    settle(bench)
    run = bench.controller.run
    assert (run.settings.region, run.lines.sum(), "Drawn mask" in viewer.layers) == (
        ((20, 30), (45, 50)),
        20 * 16,
        False,
    )
    saliency = viewer.layers["Saliency"].data[19]
    assert saliency[20:46, 30:51].sum() == pytest.approx(saliency.sum())
    assert bench.panel.reading.value.startswith("Region mean")


@pytest.mark.skipif(qtpy.PYSIDE6, reason="this is that run")
def test_the_stories_under_pyside6():
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "-n0", __file__]
    reading = Path(__file__).with_name("test_reading.py")
    command += [f"{reading}::test_a_{story}" for story in _CORRECTING_STORIES]
    binding = dict.fromkeys(("QT_API", "PYTEST_QT_API"), "pyside6")
    result = subprocess.run(command, env=os.environ | binding, capture_output=True, text=True, timeout=400)
    assert "5 passed, 1 skipped" in result.stdout, result.stdout
    assert result.returncode == 0
