"""A one-page report of an echo run's measurements."""

from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.core.pictures import CALIPER_COLOUR
from workbench.core.trace_plot import draw_run, time_axis
from workbench.echo.beat_table import QUANTITIES, BeatTable, beat_table
from workbench.echo.pictures import EchoPictures
from workbench.echo.step import EchoRun
from workbench.echo.still import labelled_lengths
from workbench.export.figure import save_figure, show_picture, show_still
from workbench.export.provenance import caption, provenance
from workbench.export.summary import headline, summarise

_A4_INCHES = (8.27, 11.69)
_MOST_BEATS = 6
_LIMITS = "Research software, not a medical device: check the calipers on the pictures."
_UNKNOWN_PHASE = "A picture does not tell its phase, so these lengths may be neither diastolic nor systolic."


def _draw_table(axes: Axes, heads: list[str], rows: list[list[str]], font_size: float) -> None:
    """The first of the `rows` stands out."""
    height = min(1.0, 0.16 * (len(rows) + 1))
    drawn = axes.table(rows, colLabels=heads, cellLoc="center", bbox=(0, 1 - height, 1, height))  # type: ignore[arg-type]
    drawn.auto_set_font_size(False)
    for (row, _), cell in drawn.get_celld().items():
        cell.set(linewidth=0.3, facecolor="0.93" if row == 1 else "white")
        cell.set_text_props(fontsize=font_size, fontweight="bold" if row < 2 else "normal")


def _draw_beats(axes: Axes, table: BeatTable) -> None:
    axes.set_axis_off()
    if not table.rows:
        axes.text(0.5, 0.5, "No beat could be measured.", ha="center")
        return
    labels = [f"Average of {len(table.counted)}"] + [
        f"Frames {ed} to {es}" + "\n(excluded)" * excluded
        for (ed, es), excluded in zip(table.beats, table.excluded, strict=True)
    ]
    cells = [[label, *texts] for label, texts in zip(labels, table.cells(), strict=True)]
    heads = ["", *(fill(QUANTITIES[key], 14) for key in table.keys)]
    _draw_table(axes, heads, cells[: _MOST_BEATS + 1], font_size=6.5)


def _draw_clip(axes: dict[str, Axes], run: EchoRun) -> list[str]:
    """Returns its remarks."""
    table, pictures = beat_table(run), EchoPictures(run.recording)
    shown = (
        zip(("End-diastole", "End-systole"), table.counted[-1], strict=True)
        if table.counted
        else (("First", 0), ("Last", len(run.steps) - 1))
    )
    for panel, (title, frame) in zip("ds", shown, strict=True):
        marks = pictures.marks(run.steps[frame], reference=False)
        show_picture(axes[panel], pictures, pictures.best(run, frame), f"{title}, frame {frame}", marks)
    draw_run(run, axes["t"])
    x, label = time_axis(run)
    marked = np.array(table.counted, int).ravel()
    axes["t"].plot(x[marked], run.trace().estimate[marked], "o", color="#009e73")
    strip, walls = pictures.m_mode(run, range(len(run.steps)))
    axes["m"].sharex(axes["t"])
    axes["m"].pcolormesh(x, np.arange(len(strip)), strip, cmap="gray", vmin=0, vmax=255, rasterized=True)
    axes["m"].plot(x, walls, color=CALIPER_COLOUR, linewidth=0.8)
    axes["m"].set(ylim=(len(strip), 0), yticks=[], ylabel="M-mode", xlabel=label)
    axes["t"].set_xlabel("")
    _draw_beats(axes["b"], table)
    unlisted = len(table.beats) > _MOST_BEATS
    return [f"The first {_MOST_BEATS} of {len(table.beats)} beats are listed."] * unlisted


def _draw_still(axes: dict[str, Axes], run: EchoRun) -> list[str]:
    """Returns its remarks."""
    show_still(axes["p"], run)
    axes["b"].set_axis_off()
    if lengths := labelled_lengths(run):
        _draw_table(axes["b"], list(lengths), [[value.text() for value in lengths.values()]], font_size=10)
    return [_UNKNOWN_PHASE] * bool(lengths)


def write_report(run: EchoRun, path: Path) -> None:
    summary, figure = summarise(run), Figure(figsize=_A4_INCHES, layout="constrained")
    figure.get_layout_engine().set(rect=(0.04, 0.02, 0.92, 0.96))  # type: ignore[union-attr, call-arg]
    if run.is_still:
        axes = figure.subplot_mosaic("h;p;b;f", height_ratios=[0.35, 4.6, 1.5, 1])
    else:
        axes = figure.subplot_mosaic("hh;ds;tt;mm;bb;ff", height_ratios=[0.35, 2.2, 1.2, 0.9, 1.9, 1])
    own = (_draw_still if run.is_still else _draw_clip)(axes, run)
    axes["h"].text(0, 1, "Linewise: left ventricular measurements", fontsize=14, fontweight="bold", va="top")
    axes["h"].text(0, 0, fill(headline(run, summary), 115), fontsize=8.5, va="center", parse_math=False)
    paragraphs = (
        own + summary["warnings"],
        summary["notes"],
        summary["measurement_notes"],
        [caption(run)],
        [_LIMITS],
    )
    remarks = "\n".join(fill(" ".join(sentences), 145, max_lines=5) for sentences in paragraphs if sentences)
    axes["f"].text(0, 1, remarks, fontsize=6.5, va="top", parse_math=False)
    axes["h"].set_axis_off()
    axes["f"].set_axis_off()
    save_figure(figure, path, provenance(run), dpi=200)
