"""A one-page figure of a run."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from workbench.core.pictures import CALIPER_COLOUR, LINE_COLOUR, Pictures
from workbench.core.run import Run
from workbench.core.trace_plot import draw_run, time_axis
from workbench.export.provenance import caption, provenance
from workbench.export.summary import headline, summarise

_TITLE_CHARACTERS = 130
_TITLE_LINE = 0.023
"""The share of the figure's height that a line of the title takes."""
_SIDES = {"left": 0.075, "right": 0.925}
"""The margins are fixed, because matplotlib's automatic layout doubles the time of every save."""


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
    window: np.ndarray | None = None,
    **style: object,
) -> None:
    """With a scale bar where the scale is known. `window` is two corners of the part to show."""
    height, width = pictures.pixel_size
    axes.imshow(image, aspect=height / width, **{"cmap": "gray", "vmin": 0, "vmax": 255} | style)  # type: ignore[arg-type]
    (top, left), (bottom, right) = np.array([(0, 0), image.shape]) - 0.5 if window is None else window
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()
    if marks is not None:
        axes.add_collection(
            LineCollection(list(marks[..., ::-1]), colors=CALIPER_COLOUR, linewidths=1), autolim=False
        )
        if pictures.unit == "cm":
            left, low = left + 0.03 * (right - left), bottom - 0.03 * (bottom - top)
            axes.plot([left, left + 2 / width], [low, low], color="white", linewidth=1.5)
            axes.annotate("2 cm", (left, low), (0, 3), textcoords="offset points", color="white", fontsize=7)


def _draw_frame(run: Run, axes: Sequence[Axes], frame: int) -> None:
    step, belief = run.steps[frame], run.beliefs[frame]
    pictures = run.modality.pictures(run.recording, run.settings)
    if run.is_live:
        first, title = pictures.acquired(frame, step.lines, belief), pictures.acquired_title
        show_picture(axes[0], pictures, first, f"{title}, frame {frame}")
    else:
        marks = pictures.marks(step, reference=True)
        show_picture(axes[0], pictures, pictures.full(frame), f"Full scan, frame {frame}", marks)
    title = f"Posterior mean, {step.lines.sum()} lines"
    show_picture(
        axes[1], pictures, pictures.render(belief.mean), title, pictures.marks(step, reference=False)
    )
    show_picture(
        axes[2], pictures, np.sqrt(pictures.render(belief.saliency)), "Saliency", cmap="magma", vmax=1
    )
    scale = axes[2].inset_axes((1.04, 0.1, 0.03, 0.8))
    axes[2].figure.colorbar(axes[2].images[0], scale, label="Square root, relative to the peak")
    if pictures.lines_cross_image:
        rays = list(pictures.rays(step.lines)[..., ::-1])
        axes[1].add_collection(
            LineCollection(rays, colors=LINE_COLOUR, linewidths=0.5, alpha=0.7), autolim=False
        )


def show_still(axes: Axes, run: Run) -> None:
    pictures = run.modality.pictures(run.recording, run.settings)
    show_picture(axes, pictures, pictures.full(0), "", pictures.marks(run.steps[0], reference=True))


def _draw_clip(figure: Figure, run: Run, frame: int, top: float) -> None:
    """Below `top`, a share of the figure's height."""
    pictures = figure.subplots(1, 3, gridspec_kw={**_SIDES, "top": top, "bottom": 0.6, "wspace": 0.03})
    plots = {**_SIDES, "top": 0.54, "bottom": 0.06, "hspace": 0.18}
    axes = figure.subplot_mosaic("t;l", height_ratios=[1, 0.6], gridspec_kw=plots)
    _draw_frame(run, pictures, frame)
    x, label = time_axis(run)
    draw_run(run, axes["t"])
    frames, lines = np.nonzero(run.lines)
    axes["t"].set_xlabel("")
    axes["l"].sharex(axes["t"])
    axes["l"].plot(x[frames], lines, "s", color=LINE_COLOUR, markersize=2, rasterized=len(lines) > 5000)
    axes["l"].set(xlabel=label, ylabel="Acquired line", ylim=(0, run.recording.line_count))


def write_figure(run: Run, path: Path, frame: int | None = None, dpi: int = 110) -> None:
    """The pictures are of `frame`; by default the last reliable one."""
    figure = Figure(figsize=(11, 8))
    title = f"{fill(headline(run, summarise(run)), _TITLE_CHARACTERS)}\n{caption(run)}"
    figure.suptitle(title, y=0.99, fontsize=11, parse_math=False)
    top = 0.95 - _TITLE_LINE * len(title.splitlines())
    if run.is_still:
        show_still(figure.add_axes((0.01, 0.01, 0.98, top)), run)
    else:
        _draw_clip(figure, run, run.last_reliable_frame if frame is None else frame, top)
    save_figure(figure, path, provenance(run), dpi)
