"""Works the window as `linewise view` opens it, and prints the seconds that `linewise bench` reports."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from napari_plugin import cli

if TYPE_CHECKING:
    from napari_plugin.workbench_widget import Workbench


def _until_idle(workbench: "Workbench", action: Callable[[], object]) -> float:
    from napari_plugin.launch import wait_until_idle

    started = time.perf_counter()
    action()
    wait_until_idle(workbench)
    return time.perf_counter() - started


def open_workbench() -> "Workbench":
    from qtpy.QtWidgets import QApplication

    from napari_plugin.workbench_widget import Workbench

    (workbench,) = (widget for widget in QApplication.allWidgets() if isinstance(widget, Workbench))
    return workbench


def watch_scan(workbench: "Workbench") -> dict[str, Any]:
    """To its end. A picture counts once it is painted, with a reading that no earlier picture had."""
    from napari.qt import QtViewer
    from qtpy.QtCore import QEventLoop
    from qtpy.QtWidgets import QApplication

    controller, painted_at = workbench.controller, dict[int, float]()
    controller.play_when_scanned, run = False, controller.run
    assert run is not None
    scanned_by: list[int] = []

    def painted(_event: object) -> None:
        if workbench.panel.reading.value and controller.view.navigator.frame not in painted_at:
            painted_at[controller.view.navigator.frame] = time.time()
            scanned_by.append(len(run.steps))

    window: Any = workbench.window()
    draws = window.findChild(QtViewer).canvas.events.draw
    draws.connect(painted, position="last")
    stall = 0.0
    while controller.scanning:
        started = time.thread_time()
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        stall = max(stall, time.thread_time() - started)
    draws.disconnect(painted)
    if controller.failure:
        raise controller.failure
    first, last = (end(painted_at.values(), default=time.time()) for end in (min, max))
    span = last - first if len(painted_at) > 1 else None
    return {
        "first result at": first,
        "frames": [step.seconds for step in run.steps],
        "longest stall": stall,
        "pictures/s": span and (len(painted_at) - 1) / span,
        "frames/s": span and (scanned_by[-1] - scanned_by[0]) / span,
    }


def _exports(workbench: "Workbench") -> dict[str, float]:
    from workbench.evaluation.bench.features import EXPORTS

    with TemporaryDirectory() as name:
        folder, files = Path(name), workbench.files
        actions = {"saving": partial(files.save, folder / "run")} | {
            f"export: {what}": partial(files.export, folder / f"export{suffix}", what)
            for what, suffix in EXPORTS.items()
        }
        return {feature: _until_idle(workbench, action) for feature, action in actions.items()}


def _masks(workbench: "Workbench", side: int) -> dict[str, float]:
    masks, controls = workbench.masks, workbench.panel.masks
    _until_idle(workbench, partial(workbench.panel.show_masks, True))
    times = {"first result at": time.time()}
    # Imports torch, so not before the window has prepared it.
    from workbench.evaluation.bench.features import LEARNING_STEPS

    controls.baselines.value = False
    controls.form.update(size=side, rate=0.25, steps=LEARNING_STEPS, start="flat")
    times["mask preview"] = _until_idle(workbench, masks.refresh)
    times[f"mask learning, {LEARNING_STEPS} steps"] = _until_idle(workbench, masks.learn)
    times["reconstruction"] = _until_idle(workbench, masks.compare)
    if masks.jobs.failure:
        raise masks.jobs.failure
    return times


def _work_the_window() -> None:
    """Stands in for napari's event loop."""
    import napari

    from napari_plugin.halves import half_of

    workbench = open_workbench()
    case = workbench.controller.case
    assert case is not None
    if half_of(case.recording).has_masks:
        times = _masks(workbench, case.recording.line_count)
        workbench.panel.show_masks(False)
        workbench.catch_up()
        workbench.panel.run.native.click()
        times = watch_scan(workbench) | times
    else:
        times = watch_scan(workbench)
        if workbench.panel.settings.frames is None:
            times |= _exports(workbench)
    print(json.dumps(times))
    napari.Viewer.close_all()


if __name__ == "__main__":
    cli.event_loop = _work_the_window
    cli.main()
