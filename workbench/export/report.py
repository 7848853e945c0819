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
from workbench.export.figure import save_figure, show_picture
from workbench.export.provenance import caption, provenance
from workbench.export.summary import headline, summarise

_A4_INCHES = (8.27, 11.69)
_MOST_BEATS = 6
_LIMITS = (
    "Research software, not a medical device. Intervals cover the cost of scanning few lines, not the "
    "model's "
    "own error: check the calipers on the pictures."
)


def _draw_table(axes: Axes, run: EchoRun, table: BeatTable) -> None:
    axes.set_axis_off()
    if not table.rows:
        axes.text(0.5, 0.5, "No beat could be measured.", ha="center")
        return
    keys = [key for key in QUANTITIES if key in table.rows[0]]
    labels = [f"Average of {sum(ed not in run.excluded_beats for ed, _ in table.beats)}"] + [
        f"Frames {ed} to {es}" + "\n(excluded)" * (ed in run.excluded_beats) for ed, es in table.beats
    ]
    rows = [table.average, *table.rows][: _MOST_BEATS + 1]
    cells = [
        [label, *(row[key].text("\n") if key in row else "" for key in keys)]
        for label, row in zip(labels, rows, strict=False)
    ]
    heads = ["", *(fill(QUANTITIES[key], 14) for key in keys)]
    height = min(1.0, 0.16 * (len(rows) + 1))
    drawn = axes.table(cells, colLabels=heads, cellLoc="center", bbox=(0, 1 - height, 1, height))  # type: ignore[arg-type]
    drawn.auto_set_font_size(False)
    for (row, _), cell in drawn.get_celld().items():
        cell.set(linewidth=0.3, facecolor="0.93" if row == 1 else "white")
        cell.set_text_props(fontsize=6.5, fontweight="bold" if row < 2 else "normal")


def write_report(run: EchoRun, path: Path) -> None:
    summary, table, pictures = summarise(run), beat_table(run), EchoPictures(run.recording)
    figure = Figure(figsize=_A4_INCHES, layout="constrained")
    figure.get_layout_engine().set(rect=(0.04, 0.02, 0.92, 0.96))  # type: ignore[union-attr, call-arg]
    axes = figure.subplot_mosaic("hh;ds;tt;mm;bb;ff", height_ratios=[0.35, 2.3, 1.3, 1, 1.9, 0.7])
    axes["h"].text(0, 1, "Linewise: left ventricular measurements", fontsize=14, fontweight="bold", va="top")
    axes["h"].text(0, 0, fill(headline(run, summary), 115), fontsize=8.5, va="center", parse_math=False)

    kept = [beat for beat in table.beats if beat.end_diastole not in run.excluded_beats]
    shown = (
        zip(("End-diastole", "End-systole"), kept[-1], strict=True)
        if kept
        else (("First", 0), ("Last", len(run.steps) - 1))
    )
    for panel, (title, frame) in zip("ds", shown, strict=True):
        marks = pictures.marks(run.steps[frame], reference=False)
        show_picture(axes[panel], pictures, pictures.best(run, frame), f"{title}, frame {frame}", marks)
    draw_run(run, axes["t"])
    x, label = time_axis(run)
    marked = np.array(kept, int).ravel()
    axes["t"].plot(x[marked], run.trace().estimate[marked], "o", color="#009e73")
    strip, walls = pictures.m_mode(run, range(len(run.steps)))
    axes["m"].sharex(axes["t"])
    axes["m"].pcolormesh(x, np.arange(len(strip)), strip, cmap="gray", vmin=0, vmax=255, rasterized=True)
    axes["m"].plot(x, walls, color=CALIPER_COLOUR, linewidth=0.8)
    axes["m"].set(ylim=(len(strip), 0), yticks=[], ylabel="M-mode", xlabel=label)
    axes["t"].set_xlabel("")
    _draw_table(axes["b"], run, table)

    unlisted = [f"The first {_MOST_BEATS} of {len(table.beats)} beats are listed."] * (
        len(table.beats) > _MOST_BEATS
    )
    remarks = [" ".join([*unlisted, *summary["warnings"], *summary["notes"]]), caption(run), _LIMITS]
    axes["f"].text(
        0,
        1,
        "\n".join(fill(text, 145, max_lines=4) for text in remarks),
        fontsize=6.5,
        va="top",
        parse_math=False,
    )
    axes["h"].set_axis_off()
    axes["f"].set_axis_off()
    save_figure(figure, path, provenance(run), dpi=200)
