"""A one-page figure of a run."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.echo.fan import Fan
from workbench.export.summary import headline, summarise
from workbench.run import Run

ESTIMATE_COLOUR, LINE_COLOUR = "#0072b2", "#e69f00"


def _draw_frame(run: Run, axes: list[Axes]) -> None:
    reliable = np.flatnonzero(run.trace().reliable)
    frame = int(reliable[-1]) if len(reliable) else len(run.steps) - 1
    step, belief, fan = run.steps[frame], run.beliefs[frame], Fan(run.recording)
    panels = {
        f"Full scan, frame {frame}": (run.recording.frames[frame], "gray", 255, step.reference_points),
        f"Posterior mean, {step.lines.sum()} lines": (belief.mean, "gray", 255, step.points),
        "Saliency (square root)": (np.sqrt(belief.saliency), "magma", 1, None),
    }
    for panel, (title, (image, colours, peak, points)) in zip(axes, panels.items(), strict=True):
        panel.imshow(fan.render(image), cmap=colours, vmin=0, vmax=peak)
        panel.set_title(title, fontsize=10)
        panel.set_axis_off()
        if points is not None and not step.problem:
            panel.plot(*fan.to_canvas(points).T[::-1], "+-", color="#56b4e9", linewidth=1)
    for ray in fan.rays(step.lines):
        axes[1].plot(*ray.T[::-1], color=LINE_COLOUR, linewidth=0.5, alpha=0.7)


def write_figure(run: Run, path: Path) -> None:
    """The format follows the suffix: PNG, SVG or PDF."""
    figure = Figure(figsize=(11, 8), layout="constrained")
    axes = figure.subplot_mosaic("abc;ttt;lll", height_ratios=[1.25, 1, 0.6])
    _draw_frame(run, [axes[name] for name in "abc"])

    trace, plot = run.trace(), axes["t"]
    x = np.arange(len(run.steps)) if run.times_s is None else run.times_s
    band = trace.trusted(trace.low), trace.trusted(trace.high)
    plot.fill_between(x, *band, color=ESTIMATE_COLOUR, alpha=0.2, linewidth=0, label="90% band")
    plot.plot(x, trace.trusted(trace.estimate), ".-", color=ESTIMATE_COLOUR, markersize=3, label="Estimate")
    plot.plot(x, trace.reference, "k--", linewidth=1, label="Full scan")
    if not trace.reliable.all():
        edges = np.interp(np.repeat(np.arange(len(x) + 1) - 0.5, 2)[1:-1], np.arange(len(x)), x)
        shaded = np.repeat(~trace.reliable, 2)
        plot.fill_between(
            edges, 0, 1, shaded, transform=plot.get_xaxis_transform(), color="0.88", label="Unreliable"
        )
    plot.set_ylabel(f"{'Caliper distance' if run.settings.calipers else 'LVID'} ({run.recording.unit})")
    plot.legend(ncols=4, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)

    frames, lines = np.nonzero(run.lines)
    axes["l"].sharex(plot)
    axes["l"].plot(x[frames], lines, "s", color=LINE_COLOUR, markersize=2)
    axes["l"].set(
        xlabel="Frame" if run.times_s is None else "Time (s)",
        ylabel="Acquired line",
        ylim=(0, run.lines.shape[1]),
    )
    settings = run.settings
    method = f"Policy {settings.policy}, {settings.samples} samples, seed {settings.seed}"
    figure.suptitle(f"{headline(summarise(run))}\n{method}", fontsize=11)
    figure.savefig(path, dpi=110)
