"""Parts of the window that need no viewer."""

import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyqtgraph as pg
import pytest
import torch
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QTextDocument
from qtpy.QtWidgets import QFileDialog, QLabel, QMessageBox

from napari_plugin import navigation, poller
from napari_plugin.case import Case
from napari_plugin.dialogs.files import ask_for_file
from napari_plugin.forms import paragraph
from napari_plugin.layers import scan_layer
from napari_plugin.messages import report
from napari_plugin.panes import Panes
from napari_plugin.plots.m_mode import MModePlot
from napari_plugin.plots.trace import TracePlot
from napari_plugin.worker import ScanWorker, Worker
from tests.napari_plugin.conftest import WAIT_MS
from workbench import InputError, Run, Settings
from workbench.core.step import Step


def drawn(qtbot, clip, estimates):
    steps = [
        Step(
            settings=Settings(),
            lines=np.zeros(256, bool),
            scores=np.zeros(256),
            estimate=np.full(3, estimate),
            reference=np.full(3, 4.0),
            margin=np.full(3, 0.1),
        )
        for estimate in estimates
    ]
    run, plot = Run(replace(clip.recording, times_s=None), Settings(), steps), TracePlot()
    qtbot.addWidget(plot)
    plot.start(run)
    plot.draw(run, range(len(steps)), [])
    return plot


def test_a_v_shaped_band_stays_between_its_curves(qtbot, clip):
    band = drawn(qtbot, clip, [5, 3, 5]).band.path()
    for x in np.linspace(0.05, 1.95, 9):
        middle = 3 + 2 * abs(x - 1)
        inside = [band.contains(QPointF(x, middle + off)) for off in (-0.15, -0.05, 0.05, 0.15, 1)]
        assert inside == [False, True, True, False, False]


def test_a_first_value_of_nan_blanks_nothing_else(qtbot, clip):
    plot = drawn(qtbot, clip, [np.nan, 5, 3])
    assert plot.estimate.curve.getPath().boundingRect().getCoords() == (1, 3, 2, 5)
    assert plot.band.path().boundingRect().getCoords() == pytest.approx((1, 2.9, 2, 5.1))
    assert plot.unreliable.path().boundingRect().right() == 0.5
    low, high = plot.viewRange()[1]
    assert 2 < low < 2.9 < 5.1 < high < 6


def test_a_lone_reliable_frame_is_a_dot(qtbot, clip):
    dots = drawn(qtbot, clip, [np.nan, 5, np.nan, 3, 4]).dots
    assert (dots.xData.tolist(), dots.yData.tolist()) == ([1], [5])


def test_narrow_pictures_leave_room_for_their_titles(cine, tmp_path):
    narrow = replace(cine, images=cine.images[..., :8], acquired=cine.acquired[..., :8], cm_per_pixel=(2, 1))
    panes = Panes(viewer := ViewerModel(), Case(narrow, tmp_path))
    panes.arrange(["Title"] * 6, {})
    assert panes.corners[1, 1] * viewer.scene.camera.zoom == pytest.approx(150)


def test_the_m_mode_leaves_other_plugins_axis_order_alone(qtbot):
    qtbot.addWidget(plot := MModePlot())
    assert (plot.strip.axisOrder, pg.getConfigOption("imageAxisOrder")) == ("row-major", "col-major")


def test_a_complex_scan_three_columns_wide_is_grey(cine, tmp_path):
    narrow = replace(cine, images=cine.images[..., 10:13], acquired=cine.acquired[..., 10:13])
    layer = Layer.create(*scan_layer(Case(narrow, tmp_path)))
    assert (np.iscomplexobj(narrow.images), layer.rgb, layer.ndim) == (True, False, 3)
    assert layer.data[0].dtype == np.float32


@pytest.mark.parametrize(("fps", "frame"), [(60, 30), (None, 12)])
def test_a_clip_plays_at_its_own_rate(finished_run, monkeypatch, fps, frame):
    viewer, clock = ViewerModel(), [100.0]
    viewer.add_image(np.zeros((70, 4, 5)))
    monkeypatch.setattr(navigation, "monotonic", lambda: clock[0])
    recording = replace(finished_run.recording, times_s=fps and np.arange(70) / fps)
    navigator = navigation.Navigator(viewer)
    navigator.go_to(0)
    navigator.play(replace(finished_run, recording=recording))
    clock[0] += 0.51
    navigator.advance()
    assert navigator.frame == frame


@pytest.mark.parametrize(
    ("busy", "drawing_s", "draws"), [(False, 0.05, 100), (True, 0.001, 100), (True, 0.05, 20)]
)
def test_slow_drawing_is_spaced_out_beside_work(qapp, monkeypatch, busy, drawing_s, draws):
    clock, drawn = {"wall": 0.0, "worked": 0.0}, []
    fake = SimpleNamespace(monotonic=lambda: clock["wall"], thread_time=lambda: clock["worked"])
    monkeypatch.setattr(poller, "time", fake)

    def catch_up(draw):
        drawn.append(draw)
        clock["wall"] += 0.051
        clock["worked"] += drawing_s * draw

    timer = poller.Poller(None, catch_up, lambda: busy)
    for _ in range(99):
        timer.timeout.emit()
    timer.stop()
    assert (len(drawn), sum(drawn)) == (100, draws)


def test_an_edit_during_a_pause_reaches_the_very_next_frame(clip, qtbot):
    worker = ScanWorker(run := Run(clip.recording, Settings(frames=4)))
    keep = run.keep
    # The pause comes while the second process is already at work on the second frame.
    run.keep = lambda *frame: (run.steps or worker.pause(), keep(*frame))[1]
    worker.resume()
    qtbot.waitUntil(lambda: len(run.steps) == 2, timeout=WAIT_MS)
    qtbot.wait(200)
    worker.settings = Settings(lines=9)
    worker.resume()
    qtbot.waitUntil(lambda: worker.finished, timeout=WAIT_MS)
    assert (run.lines.sum(axis=1).tolist(), worker.error) == ([5, 5, 9, 9], None)


def test_work_leaves_the_window_a_core(qtbot, monkeypatch):
    threads, before, seen = torch.get_num_threads, torch.get_num_threads(), []
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(torch, "get_num_threads", lambda: max(threads(), 8))
    worker = Worker(lambda: iter([seen.append(threads())]))
    worker.resume()
    qtbot.waitUntil(lambda: worker.finished, timeout=WAIT_MS)
    torch.set_num_threads(before)
    assert (seen, worker.error) == ([3], None)


@pytest.mark.usefixtures("on_a_thread")
def test_a_scan_takes_gradients_whatever_the_windows_thread_does_and_yields_with_them_on(clip, qtbot):
    run = Run(clip.recording, Settings(frames=2))
    with torch.no_grad():
        (scanner := ScanWorker(run)).resume()
        qtbot.waitUntil(lambda: scanner.finished, timeout=WAIT_MS)
    assert (scanner.error, run.beliefs[1].saliency.max()) == (None, 1)
    assert [torch.is_grad_enabled() for _ in run.scan()] == [True, True]


def as_shown(text):
    """What a label makes of text when it is left to guess the format."""
    label = QLabel(text)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.adjustSize()
    return label.findChild(QTextDocument).toPlainText().replace("\u2060", "")


@pytest.mark.parametrize("name", ["<h1>a.csv", "<img src=x>.csv", "a &lt; b & c.csv"])
def test_a_file_name_is_never_markup(qtbot, tmp_path, monkeypatch, name):
    assert as_shown(name) != name
    status, asked = paragraph(), []
    report(InputError(name), status)
    assert (status.value, status.native.textFormat()) == (name, Qt.TextFormat.PlainText)
    assert as_shown(notification_manager.records[-1].message) == name

    monkeypatch.setattr(type(tmp_path), "exists", lambda _: True)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (name, "Trace (*.csv)"))
    monkeypatch.setattr(QMessageBox, "question", lambda _parent, _title, text: asked.append(text))
    assert ask_for_file(status.native, {"trace": (".csv",)}) is None
    monkeypatch.undo()
    assert as_shown(*asked) == f"Replace {name}?"
