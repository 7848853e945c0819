"""Real mouse and key events on the viewer's canvas."""

import numpy as np
from napari.qt import QtViewer
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest


def canvas_of(bench):
    return bench.window().findChild(QtViewer).canvas.native


def on_canvas(viewer, bench, pixel):
    """Where a row and column of the pictures lies on the screen."""
    camera, world = viewer.scene.camera, np.multiply(pixel, bench.controller.case.pictures.pixel_size)
    down, right = (world - camera.center[-2:]) * camera.zoom + np.divide(viewer.canvas.size, 2)
    return QPoint(round(right), round(down))


def caliper_on_canvas(viewer, bench, frame, caliper, pane=0):
    points = bench.controller.case.pictures.fan.to_canvas(bench.controller.run.steps[frame].reference_points)
    return on_canvas(viewer, bench, points[caliper] + bench.controller.view.overlays.corners[pane])


def drag(bench, start, by, while_held=lambda: None):
    """`by` is pixels of the screen, down and to the right."""
    canvas, end = canvas_of(bench), start + QPoint(by[1], by[0])
    QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
    for place in ((start + end) / 2, end):
        # napari passes on only the last of a quick series of moves, and only a moment later.
        QTest.mouseMove(canvas, place)
        QTest.qWait(60)
    while_held()
    QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=end)
    bench.catch_up()


def press(bench, key, modifiers=Qt.KeyboardModifier.NoModifier):
    QTest.keyClick(bench.window().findChild(QtViewer), key, modifiers)
    bench.catch_up()
