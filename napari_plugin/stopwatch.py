"""Runs `linewise view` to the end of its scan, and prints what `linewise bench` reports of the window."""

import json
import time
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from napari_plugin import cli


def _watch() -> None:
    """Stands in for napari's event loop."""
    import napari
    from qtpy.QtWidgets import QApplication

    from napari_plugin.layers import Frames
    from napari_plugin.overlays import Overlays
    from napari_plugin.workbench_widget import Workbench

    (workbench,) = (widget for widget in QApplication.allWidgets() if isinstance(widget, Workbench))
    controller, spent, depth = workbench.controller, [0.0], [True]

    def charged(function: Callable[..., Any], ours: bool) -> Callable[..., Any]:
        """Adds the time in our code to `spent`, and takes out the time of napari's code that it calls."""

        @wraps(function)
        def timed(*arguments: Any) -> Any:
            sign, started = ours - (len(depth) > 1 and depth[-1]), time.perf_counter()
            depth.append(ours)
            result = function(*arguments)
            depth.pop()
            spent[0] += sign * (time.perf_counter() - started)
            return result

        return timed

    for owner, name, ours in (
        (controller, "poll", True),
        (Frames, "__getitem__", True),
        (controller.view.navigator, "go_to", False),
        (Overlays, "show", False),
        (workbench.results, "show_frame", True),
    ):
        setattr(owner, name, charged(getattr(owner, name), ours))

    run, turns = controller.run, []
    assert run is not None
    while controller.scanning:
        started, spent[0] = time.perf_counter(), 0.0
        QApplication.processEvents()
        turns.append((time.time(), len(run.steps), time.perf_counter() - started, spent[0]))
        time.sleep(0.005)
    if controller.failure:
        raise controller.failure
    clock, done, stalls, own = np.array([turn for turn in turns if turn[1]]).T
    third = len(run.steps) / 3
    edges = np.interp([1, 1 + third, 2 * third, 3 * third], done, clock)
    times = {"first_result_at": clock[0], "stall": stalls.max(), "own_stall": own.max()}
    print(json.dumps(times | {"early": (edges[1] - edges[0]) / third, "late": (edges[3] - edges[2]) / third}))
    napari.Viewer.close_all()


if __name__ == "__main__":
    cli.event_loop = _watch
    cli.main()
