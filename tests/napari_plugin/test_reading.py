"""Reading and correcting a clip in the real window, with the mouse and the keys."""

from dataclasses import replace

import numpy as np
import pytest
from qtpy.QtCore import QPoint, QPointF, Qt

from napari_plugin.case import Case
from napari_plugin.layouts import SCREEN, Layout
from sample_data.echo import simulate
from tests.napari_plugin.mouse import caliper_on_canvas, drag, press
from workbench import load_run, read
from workbench.core.digests import file_hash
from workbench.echo.correcting import with_calipers
from workbench.training import fine_tuning

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def reading(shown, bench, finished_run, tmp_path, qtbot):
    run = replace(finished_run, steps=list(finished_run.steps), excluded_beats=set())
    bench.window().resize(1366, 768)
    bench.controller.open(Case(run.recording, tmp_path, saved=run))
    qtbot.wait(100)
    return bench


def share_of_canvas(viewer, bench):
    """Of its height or its width, whichever the visible pictures fill more of."""
    shown = [layer.extent.world[:, -2:] for layer in viewer.layers if layer.visible and layer.ndim == 3]
    low, high = np.min(shown, axis=(0, 1)), np.max(shown, axis=(0, 1))
    camera, canvas = viewer.scene.camera, np.array(viewer.canvas.size)
    assert (np.abs([low, high] - np.array(camera.center[-2:])) * camera.zoom <= canvas / 2 + 1).all()
    return ((high - low) * camera.zoom / canvas).max()


def test_a_key_goes_through_layouts_that_fill_the_window_at_any_size(viewer, reading, qtbot):
    view, (diastole, systole) = reading.controller.view, reading.controller.view.navigator.marks[:2]
    view.navigator.go_to(diastole + 1)
    for size in ((1366, 768), (1000, 880)):
        reading.window().resize(*size)
        qtbot.wait(100)
        for layout, panes in ((Layout.LARGE, 1), (Layout.PAIR, 2), (Layout.PANES, 6)):
            assert (view.overlays.layout, len(view.overlays.corners)) == (layout, panes)
            assert share_of_canvas(viewer, reading) > 0.85
            press(reading, Qt.Key.Key_L)
    for name, frame in (("End-diastole", diastole), ("End-systole", systole)):
        np.testing.assert_array_equal(
            viewer.layers[name].data[diastole + 1], viewer.layers["Full scan"].data[frame]
        )

    for switch in (reading.panel.view.saliency, reading.panel.view.lines):
        switch.native.click()
    seen = []
    for _ in range(4):
        seen.append([viewer.layers[name].visible for name in ("Saliency", "Chosen lines", "Uncertainty")])
        press(reading, Qt.Key.Key_L)
    assert (seen[0], seen[2], seen[3]) == ([True, False, False], [True, True, True], seen[0])

    calipers = viewer.layers["Calipers"]
    on_screen = []
    for zoom in (1, 5):
        viewer.scene.camera.zoom *= zoom
        reading.catch_up()
        sizes = calipers.edge_width, np.hypot(*calipers.data[1, 1])
        on_screen.append(np.multiply(sizes, calipers.scale[0] * viewer.scene.camera.zoom))
    np.testing.assert_allclose(on_screen, [(1.5, 7)] * 2, rtol=1e-3)
    zoom = viewer.scene.camera.zoom
    reading.window().resize(1010, 880)
    qtbot.wait(100)
    assert viewer.scene.camera.zoom == pytest.approx(zoom, rel=0.05)


def test_a_clinician_corrects_saves_reopens_and_reports(viewer, reading, tmp_path, answer, qtbot):
    controller, controls = reading.controller, reading.panel.corrections
    run, navigator = controller.run, controller.view.navigator
    diastole, systole = navigator.marks[:2]
    before, said = [step.reference.copy() for step in run.steps], []
    navigator.go_to(diastole)
    press(reading, Qt.Key.Key_L)
    centre, start = viewer.scene.camera.center, caliper_on_canvas(viewer, reading, systole, 2, pane=1)
    drag(reading, start, (-12, 0), lambda: said.append(viewer.canvas.overlays.text.text))
    assert list(run.corrections.calipers) == [systole]
    assert (caliper_on_canvas(viewer, reading, systole, 2, pane=1) - start).y() == pytest.approx(-12, abs=1)
    corrected = run.steps[systole].reference[0]
    assert said[0].startswith(f"LVID {corrected:.2f} cm")
    assert (viewer.scene.camera.center, corrected < before[systole][0] - 0.2) == (centre, True)
    np.testing.assert_array_equal(run.steps[diastole].reference, before[diastole])

    press(reading, Qt.Key.Key_Z, CONTROL)
    np.testing.assert_array_equal([step.reference for step in run.steps], before)
    press(reading, Qt.Key.Key_Z, CONTROL | SHIFT)
    navigator.go_to(diastole)
    press(reading, Qt.Key.Key_Right), press(reading, Qt.Key.Key_D)
    assert navigator.marks[:2] == [diastole + 1, systole]
    drag(reading, start + QPoint(60, 0), (0, 15))
    assert viewer.scene.camera.center != centre
    qtbot.keyClicks(controls.label.native, "Study 7")
    qtbot.keyClicks(controls.comment.native, "<b>Sound")

    answer(reading, reading.panel.save, tmp_path / "run")
    viewer.layers.clear()
    answer(reading, reading.panel.open_folder, tmp_path / "run")
    assert (controller.run is run, controller.run.corrections) == (False, run.corrections)
    assert (controller.view.overlays.layout, controls.label.value) == (Layout.PAIR, "Study 7")
    assert controls.comment.value == controller.run.remarks.comment == "<b>Sound"
    table = reading.results.table
    reading.results.setCurrentWidget(table)
    assert [table.item(row, 0).text().partition(",")[0] for row in range(2)] == ["Full scan", "Few lines"]
    assert table.item(2, 2).text().startswith(f"{corrected:.2f} cm*")
    answer(reading, reading.panel.export, tmp_path / "report", "Report")
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
    answer(reading, reading.panel.export, tmp_path / "labels", "Corrections")
    assert (tmp_path / "labels.csv").read_text() == (tmp_path / "run" / "corrections.csv").read_text()


def test_corrections_stay_on_their_pixels_in_a_new_sector_that_holds_them(loaded, settle):
    controller = loaded.controller
    controller.start()
    settle(loaded)
    old = controller.run
    placed = old.steps[11].reference_points + np.array([3, 2])
    old.correct(with_calipers(old, 11, placed))
    old.correct(with_calipers(old, 2, np.array([[100, 128], [120, 128], [200, 128], [255, 128]])))
    loaded.panel.sector.native.click()
    settle(loaded)
    far = loaded.files.dialog.handles["far"]
    far.setPos(far.pos() - QPointF(0, 20))
    loaded.files.dialog.accept()
    settle(loaded)
    new = controller.run
    points = new.steps[11].reference_points
    assert (list(new.corrections.calipers), np.abs(points - placed).max() > 3) == ([11], True)
    np.testing.assert_allclose(
        new.recording.sector.to_pixels(*points.T), old.recording.sector.to_pixels(*placed.T), atol=0.01
    )
    np.testing.assert_allclose(new.steps[11].reference, old.steps[11].reference, rtol=1e-3)


def test_corrections_stay_through_a_new_scan_and_scale_and_never_reach_another_clip(
    shown, viewer, loaded, clip_file, tmp_path, settle, answer
):
    controller, controls = loaded.controller, loaded.panel.corrections
    controller.start()
    settle(loaded)
    drag(loaded, caliper_on_canvas(viewer, loaded, 11, 1), (10, 0))
    placed, controls.label.value = controller.run.steps[11].reference[0], "First"
    loaded.panel.form.controls["lines"].value = 3
    controller.start()
    settle(loaded)
    assert (controller.run.steps[11].reference[0], controls.label.value) == (placed, "First")

    loaded.panel.view.picture.value = SCREEN
    settle(loaded)
    screen, recording = viewer.layers[SCREEN], read(clip_file)
    assert screen.data[3][4:20, 4:70].max() > 200  # The patient's name.
    point = np.array([100.0, 90.0])
    world = screen.data_to_world((0, *recording.sector.to_pixels(*point)))[1:]
    np.testing.assert_allclose(
        world, controller.case.pictures.fan.to_canvas(point) * viewer.layers["Full scan"].scale[1:]
    )

    loaded.panel.view.picture.value = "Full scan"
    viewer.layers["Chosen lines"].visible = False
    viewer.scene.camera.zoom *= 2
    view, seconds = controller.view.state(), [step.seconds for step in controller.run.steps]
    loaded.panel.calibrate.native.click()
    settle(loaded)
    loaded.files.dialog.length.setValue(recording.shape[0] * recording.cm_per_pixel[0])
    loaded.files.dialog.accept()
    settle(loaded)
    assert controller.run.steps[11].reference[0] == pytest.approx(2 * placed, rel=1e-3)
    assert [step.seconds for step in controller.run.steps] == seconds
    assert controller.view.state() == view | {"close_up": pytest.approx(view["close_up"])}
    loaded.panel.view.picture.value = SCREEN
    answer(loaded, loaded.panel.save, tmp_path / "run")
    np.testing.assert_array_equal(load_run(tmp_path / "run").recording.frames, recording.frames)

    (other := tmp_path / "other.dcm").write_bytes(clip_file.read_bytes())
    loaded.open(other)
    settle(loaded)
    assert (bool(controller.run.corrections), controls.label.value, controls.undo.enabled) == (
        False,
        "",
        False,
    )
    loaded.panel.pin.native.click()
    rows = loaded.results.runs.table
    assert [rows.item(row, 1).text() for row in range(rows.rowCount())] == ["1", "1", "2"]


def test_a_user_corrects_fine_tunes_and_uses_their_model(
    shown, viewer, bench, linewise, tmp_path, answer, settle, monkeypatch
):
    """Their convention puts the posterior caliper deeper than the shipped model does."""
    monkeypatch.setattr(fine_tuning, "STEPS", 24)
    controller, controls = bench.controller, bench.panel.corrections
    for seed in (900, 32):
        bench.files.begin(Case(simulate(seed, frames=2, fps=30).recording, tmp_path / f"{seed}"))
        controller.play_when_scanned = False
        settle(bench)
        shipped = controller.run.steps[1].reference[0]
        for caliper in (3, 2):
            drag(
                bench,
                caliper_on_canvas(viewer, bench, 1, caliper),
                (round(0.7 * viewer.scene.camera.zoom), 0),
            )
        answer(bench, bench.panel.save, tmp_path / f"run{seed}")
    placed = controller.run.steps[1].reference[0]
    answer(bench, controls.learn, tmp_path / "mine", "Model")
    assert "1 clip that it had not trained on" in controls.learned.value
    assert bench.panel.settings.task == str(model := tmp_path / "mine.safetensors")
    bench.panel.run.native.click()
    settle(bench)
    assert controller.run.models["task"] == file_hash(model)
    assert abs(controller.run.uncorrected[1].reference[0] - placed) < 0.8 * abs(shipped - placed)

    monkeypatch.setattr(fine_tuning, "STEPS", 2)
    status, out, _ = linewise(
        "train", "corrections", *tmp_path.glob("run*"), "--out", tmp_path / "again.safetensors"
    )
    assert (status, out.partition("% to")[0]) == (0, controls.learned.value.partition("% to")[0])
