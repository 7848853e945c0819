"""A one-page figure of a run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from workbench.core.run import Run
from workbench.core.trace import Trace
from workbench.export.pictures import CALIPER_COLOUR, ESTIMATE_COLOUR, LINE_COLOUR, Pictures, pictures_of
from workbench.export.provenance import caption, provenance
from workbench.export.summary import headline, summarise
from workbench.mri.kspace import KSpace


def save_figure(figure: Figure, path: Path, description: str, dpi: int = 110) -> None:
    """The format follows the suffix: PNG, SVG or PDF. `description` goes in the file's metadata."""
    figure.savefig(
        path, dpi=dpi, metadata={"Subject" if path.suffix.lower() == ".pdf" else "Description": description}
    )


def show_picture(
    axes: Axes,
    pictures: Pictures,
    image: np.ndarray,
    title: str,
    marks: np.ndarray | None = None,
    **style: object,
) -> None:
    """With a scale bar where the scale is known."""
    height, width = pictures.pixel_size
    axes.imshow(image, aspect=height / width, **{"cmap": "gray", "vmin": 0, "vmax": 255} | style)  # type: ignore[arg-type]
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()
    if marks is not None:
        axes.add_collection(
            LineCollection(list(marks[..., ::-1]), colors=CALIPER_COLOUR, linewidths=1), autolim=False
        )
        if pictures.unit == "cm":
            left, low = 0.03 * image.shape[1], 0.97 * image.shape[0]
            axes.plot([left, left + 2 / width], [low, low], color="white", linewidth=1.5)
            axes.annotate("2 cm", (left, low), (0, 3), textcoords="offset points", color="white", fontsize=7)


def _draw_frame(run: Run, axes: Sequence[Axes], frame: int) -> None:
    step, belief, pictures = (
        run.steps[frame],
        run.beliefs[frame],
        pictures_of(run.recording, run.settings.slice),
    )
    show_picture(
        axes[0], pictures, pictures.full(frame), f"Full scan, frame {frame}", pictures.marks(step, True)
    )
    title = f"Posterior mean, {step.lines.sum()} lines"
    show_picture(axes[1], pictures, pictures.render(belief.mean), title, pictures.marks(step, False))
    show_picture(
        axes[2], pictures, np.sqrt(pictures.render(belief.saliency)), "Saliency", cmap="magma", vmax=1
    )
    axes[2].figure.colorbar(axes[2].images[0], shrink=0.6, label="Root of the share of its peak")
    if not isinstance(run.recording, KSpace):
        rays = list(pictures.rays(step.lines)[..., ::-1])
        axes[1].add_collection(
            LineCollection(rays, colors=LINE_COLOUR, linewidths=0.5, alpha=0.7), autolim=False
        )


def time_axis(run: Run) -> tuple[np.ndarray, str]:
    return (np.arange(len(run.steps)), "Frame") if run.times_s is None else (run.times_s, "Time (s)")


def draw_estimate(plot: Axes, x: np.ndarray, trace: Trace, colour: str, label: str, band: str | None) -> None:
    plot.fill_between(
        x,
        trace.trusted(trace.low),
        trace.trusted(trace.high),
        color=colour,
        alpha=0.2,
        linewidth=0,
        label=band,
    )
    plot.plot(x, trace.trusted(trace.estimate), ".-", color=colour, markersize=3, label=label)


def draw_trace(run: Run, plot: Axes) -> None:
    trace, (x, label) = run.trace(), time_axis(run)
    draw_estimate(plot, x, trace, ESTIMATE_COLOUR, "Estimate", run.band_name)
    plot.plot(x, trace.reference, "k.--", linewidth=1, markersize=2, label="Full scan")
    if not trace.reliable.all():
        edges = np.interp(np.repeat(np.arange(len(x) + 1) - 0.5, 2)[1:-1], np.arange(len(x)), x)
        shaded = np.repeat(~trace.reliable, 2)
        plot.fill_between(
            edges, 0, 1, shaded, transform=plot.get_xaxis_transform(), color="0.88", label="Unreliable"
        )
    plot.set(xlabel=label, ylabel=f"{run.quantity.name} ({run.quantity.unit})")
    plot.legend(ncols=4, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)


def write_figure(run: Run, path: Path, frame: int | None = None, dpi: int = 110) -> None:
    """The pictures are of `frame`; by default the last reliable one."""
    figure = Figure(figsize=(11, 8), layout="constrained")
    axes = figure.subplot_mosaic("abc;ttt;lll", height_ratios=[1.25, 1, 0.6])
    _draw_frame(run, [axes[name] for name in "abc"], run.last_reliable_frame if frame is None else frame)
    x, label = time_axis(run)
    if run.shows_error:
        axes["t"].plot(x, [100 * step.error for step in run.steps], ".-", color=ESTIMATE_COLOUR)
        axes["t"].set(ylabel="Image error (% NRMSE)", ylim=(0, None))
    else:
        draw_trace(run, axes["t"])
    frames, lines = np.nonzero(run.lines)
    axes["t"].set_xlabel("")
    axes["l"].sharex(axes["t"])
    axes["l"].plot(x[frames], lines, "s", color=LINE_COLOUR, markersize=2, rasterized=len(lines) > 5000)
    axes["l"].set(xlabel=label, ylabel="Acquired line", ylim=(0, run.recording.line_count))
    figure.suptitle(f"{headline(summarise(run))}\n{caption(run)}", fontsize=11, parse_math=False)
    save_figure(figure, path, provenance(run), dpi)
