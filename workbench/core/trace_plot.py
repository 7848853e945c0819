"""A run's trace on matplotlib axes, which the caller makes."""

from typing import TYPE_CHECKING

import numpy as np

from workbench.core.pictures import ESTIMATE_COLOUR
from workbench.core.settings import LoopSettings
from workbench.core.trace import Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from workbench.core.run import Run


def band_name(settings: LoopSettings) -> str:
    return "1 SD of samples" if settings.band == "samples" else "90% band"


def time_axis(run: "Run") -> tuple[np.ndarray, str]:
    return (np.arange(len(run.steps)), "Frame") if run.times_s is None else (run.times_s, "Time (s)")


def draw_estimate(
    plot: "Axes", x: np.ndarray, trace: Trace, colour: str, label: str, band: str | None
) -> None:
    low, high = trace.trusted(trace.low), trace.trusted(trace.high)
    if np.isfinite(low).any():
        plot.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0, label=band)
    plot.plot(x, trace.trusted(trace.estimate), ".-", color=colour, markersize=3, label=label)


def draw_run(run: "Run", plot: "Axes") -> None:
    (trace, (name, unit)), (x, label) = run.modality.plotted(run, range(len(run.steps))), time_axis(run)
    draw_estimate(plot, x, trace, ESTIMATE_COLOUR, "Estimate", band_name(run.settings))
    if np.isfinite(trace.reference).any():
        plot.plot(x, trace.reference, "k.--", linewidth=1, markersize=2, label="Full scan")
    if not trace.reliable.all():
        edges = np.interp(np.repeat(np.arange(len(x) + 1) - 0.5, 2)[1:-1], np.arange(len(x)), x)
        shaded = np.repeat(~trace.reliable, 2)
        plot.fill_between(
            edges, 0, 1, shaded, transform=plot.get_xaxis_transform(), color="0.88", label="Unreliable"
        )
    plot.set_xlabel(label)
    plot.set_ylabel(f"{name} ({unit})", parse_math=False)
    plot.legend(ncols=4, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
