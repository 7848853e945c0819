"""A one-page report of an echo run's measurements."""

from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.core.pictures import CALIPER_COLOUR
from workbench.core.trace_plot import draw_run, time_axis
from workbench.echo.beat_table import CORRECTED_NOTE, QUANTITIES, BeatTable, beat_tables, is_corrected
from workbench.echo.beats import Beat
from workbench.echo.pictures import EchoPictures
from workbench.echo.step import EchoRun
from workbench.echo.still import labelled_lengths
from workbench.export.figure import save_figure, show_picture, show_still
from workbench.export.provenance import caption, provenance
from workbench.export.summary import headline, lines_used, summarise

_A4_INCHES = (8.27, 11.69)
_MOST_BEATS = 3
_CLOSE_UP = 0.95
"""How far the pictures reach around the ventricle's middle, in spans of its four calipers."""
_LIMITS = "Research software, not a medical device: check the calipers on the pictures."
_UNKNOWN_PHASE = (
    "A picture's cardiac phase is unknown, so these lengths may be neither diastolic nor systolic."
)


def _draw_table(axes: Axes, heads: list[str], rows: list[list[str]]) -> None:
    """Each row starts with its name, and its next cell stands out."""
    height = min(1.0, 0.12 * (len(rows) + 1))
    drawn = axes.table(rows, colLabels=heads, cellLoc="center", bbox=(0, 1 - height, 1, height))  # type: ignore[arg-type]
    drawn.auto_set_font_size(False)
    for (row, column), cell in drawn.get_celld().items():
        cell.set(linewidth=0.3, facecolor="0.93" if column == 1 else "white")
        cell.set_text_props(fontsize=6.5, fontweight="bold" if row == 0 or column < 2 else "normal")


def _draw_beats(axes: Axes, run: EchoRun, tables: dict[str, BeatTable]) -> None:
    """The average of each table, and then the single beats of the best."""
    best = next(iter(tables.values()))
    titles = {"Few lines": f"From {lines_used(run)}"}
    heads = [f"{titles.get(name, name)},\nmean of {len(best.counted)}" for name in tables]
    columns = [table.cells(best.keys)[0] for table in tables.values()]
    for (ed, es), excluded, cells in list(
        zip(best.beats, best.excluded, best.cells(best.keys)[1:], strict=True)
    )[:_MOST_BEATS]:
        heads.append(f"Frames {ed} to {es}" + "\n(excluded)" * excluded)
        columns.append(cells)
    names = [fill(QUANTITIES[key], 18) for key in best.keys]
    _draw_table(axes, ["", *heads], [list(row) for row in zip(names, *columns, strict=True)])


def _shown_beat(table: BeatTable) -> Beat | None:
    """One that counts, and a corrected one if there is any, since that is the one to check."""
    beats = zip(table.beats, table.excluded, table.corrected, strict=True)
    return max(((bool(keys), beat) for beat, excluded, keys in beats if not excluded), default=(0, None))[1]


def _draw_pictures(axes: dict[str, Axes], run: EchoRun, beat: Beat | None) -> None:
    pictures, reference = EchoPictures(run.recording), not run.is_live
    titles, frames = (
        (("End-diastole", "End-systole"), beat) if beat else (("First", "Last"), (0, len(run.steps) - 1))
    )
    for panel, title, frame in zip("ds", titles, frames, strict=True):
        step, corrected = run.steps[frame], ", corrected" * (frame in run.uncorrected)
        marks = pictures.marks(step, reference, screen_pixel=0.6)
        window = _close_up(pictures, run, beat) if beat else None
        show_picture(axes[panel], pictures, pictures.best(run, frame), "", marks, window)
        axes[panel].set_title(
            f"{title}, frame {frame}{corrected}\n{pictures.caption(step, reference)}", size=8.5
        )


def _close_up(pictures: EchoPictures, run: EchoRun, beat: Beat) -> np.ndarray | None:
    """The top left and bottom right of a square around the ventricle."""
    step = run.steps[beat.end_diastole]
    ends = pictures.fan.to_canvas(step.points if run.is_live else step.reference_points)
    if not np.isfinite(ends).all():
        return None
    side = min(2 * _CLOSE_UP * np.hypot(*(ends[-1] - ends[0])), *pictures.shape)
    corner = np.clip(ends.mean(axis=0) - side / 2, 0, np.subtract(pictures.shape, side))
    return np.array([corner, corner + side]) - 0.5


def _draw_clip(axes: dict[str, Axes], run: EchoRun) -> list[str]:
    """Returns its remarks."""
    tables = beat_tables(run)
    best = next(iter(tables.values()), BeatTable([], [], {}))
    _draw_pictures(axes, run, _shown_beat(best))
    draw_run(run, axes["t"])
    (x, label), trace, marked = time_axis(run), run.trace(), np.array(best.counted, int).ravel()
    axes["t"].plot(
        x[marked], (trace.estimate if run.is_live else trace.reference)[marked], "o", color="#009e73"
    )
    strip, walls = EchoPictures(run.recording).m_mode(run, range(len(run.steps)))
    axes["m"].sharex(axes["t"])
    axes["m"].pcolormesh(x, np.arange(len(strip)), strip, cmap="gray", vmin=0, vmax=255, rasterized=True)
    axes["m"].plot(x, walls, color=CALIPER_COLOUR, linewidth=0.8)
    axes["m"].set(ylim=(len(strip), 0), yticks=[], ylabel="M-mode", xlabel=label)
    axes["t"].set_xlabel("")
    axes["t"].tick_params(labelbottom=False)
    if tables:
        _draw_beats(axes["b"], run, tables)
    else:
        axes["b"].text(0.5, 0.5, "No beat could be measured.", ha="center")
    unlisted = len(best.beats) > _MOST_BEATS
    return [f"The first {_MOST_BEATS} of {len(best.beats)} beats are listed."] * unlisted


def _draw_still(axes: dict[str, Axes], run: EchoRun) -> list[str]:
    """Returns its remarks."""
    show_still(axes["p"], run)
    lengths = labelled_lengths(run)
    corrected = [is_corrected(run, 0, measure) for measure in range(len(lengths))]
    if lengths:
        rows = [
            [name, value.text(corrected=own)]
            for (name, value), own in zip(lengths.items(), corrected, strict=True)
        ]
        _draw_table(axes["b"], ["", "Full scan"], rows)
    return [_UNKNOWN_PHASE] * bool(lengths) + [CORRECTED_NOTE] * any(corrected)


def _wrapped(text: str, width: int) -> str:
    return "\n".join(fill(line, width) for line in text.splitlines())


def write_report(run: EchoRun, path: Path) -> None:
    summary, figure = summarise(run), Figure(figsize=_A4_INCHES, layout="constrained")
    figure.get_layout_engine().set(rect=(0.04, 0.02, 0.92, 0.96))  # type: ignore[union-attr, call-arg]
    label, comment = (_wrapped(text, 115) for text in run.remarks)
    head = "\n".join(
        filter(None, [label, fill(headline(run, summary), 115), comment and f"Comment: {comment}"])
    )
    head_inches = 0.2 + 0.15 * head.count("\n")
    if run.is_still:
        axes = figure.subplot_mosaic("h;p;b;f", height_ratios=[head_inches, 6, 1.8, 1.2])
    else:
        axes = figure.subplot_mosaic(
            "hh;ds;bb;tt;mm;ff", height_ratios=[head_inches, 3.5, 2.6, 0.9, 0.85, 0.9]
        )
    own = (_draw_still if run.is_still else _draw_clip)(axes, run)
    axes["h"].set_title("Linewise: left ventricular measurements", loc="left", fontsize=14, fontweight="bold")
    axes["h"].text(0, 1, head, fontsize=8.5, va="top", parse_math=False, in_layout=False)
    paragraphs = (
        own + summary["warnings"],
        summary["notes"],
        summary["measurement_notes"],
        [caption(run)],
        [_LIMITS],
    )
    remarks = "\n".join(fill(" ".join(sentences), 145, max_lines=5) for sentences in paragraphs if sentences)
    axes["f"].text(0, 1, remarks, fontsize=6.5, va="top", parse_math=False)
    for panel in "hbf":
        axes[panel].set_axis_off()
    save_figure(figure, path, provenance(run), dpi=200)
