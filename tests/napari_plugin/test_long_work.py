"""The window beside a very fast loop, and beside mask learning that fails or is cut off."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from napari.utils.notifications import notification_manager

from napari_plugin.case import Case
from napari_plugin.kspace.training import Training
from tests.napari_plugin.conftest import WAIT_MS
from workbench.core import run as runs
from workbench.core.step import Belief


@pytest.mark.usefixtures("on_a_thread")
def test_a_fast_loop_loses_no_step_and_only_the_newest_is_drawn(
    viewer, bench, finished_run, tmp_path, monkeypatch
):
    count, belief = 2000, finished_run.beliefs[0]
    # Only the frames that get drawn need images.
    blank, first = Belief(*np.zeros((3, 1), np.uint8)), replace(finished_run.steps[0], problem="")

    def fast(*_):
        for frame in range(count):
            step = replace(first, estimate=np.full(3, 4 + frame / count), seconds=0.004)
            yield step, (lambda: belief) if frame in (0, 700, count - 1) else (lambda: blank)

    frames = np.broadcast_to(finished_run.recording.frames[0], (count, 256, 256))
    recording = replace(finished_run.recording, frames=frames, times_s=None)
    monkeypatch.setattr(runs, "scan", fast)
    controller, trace, drawn = bench.controller, bench.results.trace, []
    controller.open(Case(recording, tmp_path))
    viewer.dims.events.current_step.connect(lambda: drawn.append(controller.view.navigator.frame))
    controller.start()
    # The window's thread does nothing meanwhile, so the loop cannot be waiting for it.
    for thread in threading.enumerate():
        if thread.name == "linewise-work":
            thread.join(WAIT_MS / 1000)
    controller.view.show_progress()
    assert (drawn, bench.panel.status.value) == ([1999], "Scanned 2000 of 2000 frames, 250 a second.")
    bench.catch_up()
    np.testing.assert_allclose(controller.run.trace().estimate, 4 + np.arange(count) / count)

    np.testing.assert_array_equal(trace.estimate.xData, np.arange(1400, 2000))
    controller.view.navigator.go_to(700)
    np.testing.assert_allclose(trace.estimate.yData, 4 + np.arange(600, 1200) / count)
    bench.results.setCurrentWidget(bench.results.m_mode)
    assert bench.results.m_mode.strip.image.shape[1] == 600


def test_the_progress_bar_comes_back_after_an_error_and_closing_under_it_ends_the_work(
    shown, viewer, cine, tmp_path, qtbot, monkeypatch, settle
):
    _, bench = viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")
    controls, go_on = bench.panel.masks, threading.Semaphore(0)

    def turns(_training):
        while not go_on.acquire(timeout=0.01):
            yield
        if fails:
            raise RuntimeError("out of memory")

    monkeypatch.setattr(Training, "turns", turns)
    controls.form.update(size=16, frames=6)
    bench.files.begin(Case(cine, tmp_path))
    settle(bench)
    for fails in (False, True, False):
        before = len(notification_manager.records)
        controls.learn.native.click()
        qtbot.waitUntil(controls.progress.native.isVisible)
        go_on.release()
        settle(bench)
        errors = [record.message for record in notification_manager.records[before:]]
        assert (controls.progress.native.isVisible(), errors) == (
            False,
            ["RuntimeError: out of memory"] * fails,
        )

    controls.learn.native.click()
    qtbot.waitUntil(controls.progress.native.isVisible)
    bench.deleteLater()
    qtbot.waitUntil(lambda: "Linewise results" not in viewer.window.dock_widgets)
    assert "linewise-work" not in [thread.name for thread in threading.enumerate()]
