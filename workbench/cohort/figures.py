"""The paper's figures for a cohort."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from workbench.cohort.statistics import LEVEL, Row, by_arm, paired_rows
from workbench.cohort.trials import Trial
from workbench.core.pictures import SERIES_COLOURS
from workbench.export.figure import save_figure

_TRACED_CLIPS = 3
_ERROR = "error (% of the mean reference)"


def _traces(trials: Sequence[Trial], colours: dict[str, str], lines: int) -> Figure:
    """Of the clips with the most frames, so that the choice is blind to the errors."""
    rows = [trial["row"] for trial in trials]
    usable = {row["clip"]: row["frames"] for row in rows if row["reliable"]}
    clips = sorted(usable, key=usable.__getitem__, reverse=True)[:_TRACED_CLIPS]
    figure = Figure(figsize=(4.2 * len(colours), 2.3 * len(clips) + 0.4), layout="constrained")
    axes = figure.subplots(len(clips), len(colours), sharey="row", squeeze=False)
    for row, trial in zip(rows, trials, strict=True):
        if row["clip"] in clips and (row["lines"], row["seed"]) == (lines, rows[0]["seed"]):
            plot, colour = (
                axes[clips.index(row["clip"]), list(colours).index(row["policy"])],
                colours[row["policy"]],
            )
            estimate, low, high, reference = (np.array(curve, float) for curve in trial["trace"].values())
            plot.fill_between(np.arange(len(low)), low, high, color=colour, alpha=0.25, linewidth=0)
            plot.plot(estimate, color=colour)
            plot.plot(reference, "k--", linewidth=1)
            title = f"Clip {row['clip']}, {row['policy']}: {row['mae'] or np.nan:.2g} {row['unit']}"
            plot.set(title=title, xlabel="Frame", ylabel=row["unit"])
    figure.suptitle(f"Estimate, its band and the full scan (dashed) at {lines} lines")
    return figure


def _paired(rows: Sequence[Row], lines: int) -> Figure:
    errors, first = by_arm(rows), rows[0]["policy"]
    own = errors.get((first, lines), {})
    rivals = [pair for pair in paired_rows(rows) if pair["lines"] == lines]
    figure = Figure(figsize=(3.8 * max(1, len(rivals)), 4), layout="constrained")
    for plot, pair in zip(figure.subplots(1, max(1, len(rivals)), squeeze=False)[0], rivals, strict=False):
        theirs = errors.get((pair["against"], lines)) or by_arm(rows, "constant_percent")[first, lines]
        points = np.array([(theirs[clip], error) for clip, error in own.items() if clip in theirs])
        plot.axline((0, 0), slope=1, color="0.6", linewidth=1)
        plot.plot(*points.T, "o", color=SERIES_COLOURS[0])
        title = f"Difference {pair['difference_mean']:.2f}"
        if pair["difference_low"] is not None:
            title += f"\n{LEVEL:.0%} interval {pair['difference_low']:.2f} to {pair['difference_high']:.2f}"
        limits = (0, 1.08 * points.max() + 1e-9)
        plot.set(xlabel=pair["against"], ylabel=first, xlim=limits, ylim=limits, aspect=1, title=title)
    figure.suptitle(f"Each clip's {_ERROR} at {lines} lines")
    return figure


def _distributions(rows: Sequence[Row], colours: dict[str, str], budgets: list[int]) -> Figure:
    figure = Figure(figsize=(2.6 * len(budgets) + 2.5, 4.2), layout="constrained")
    plot, width, errors = figure.subplots(), 0.8 / len(colours), by_arm(rows)
    for index, (policy, colour) in enumerate(colours.items()):
        plot.plot([], "s", color=colour, label=policy)
        for lines in (lines for lines in budgets if (policy, lines) in errors):
            place, values = (
                budgets.index(lines) + (index + 0.5) * width - 0.4,
                list(errors[policy, lines].values()),
            )
            style: dict[str, Any] = {
                "boxprops": {"facecolor": f"{colour}60"},
                "medianprops": {"color": "black"},
            }
            plot.boxplot(
                values, positions=[place], widths=0.8 * width, patch_artist=True, showfliers=False, **style
            )
            plot.plot([place] * len(values), values, ".", color=colour, zorder=3)
    constant = np.median(
        [value for clips in by_arm(rows, "constant_percent").values() for value in clips.values()]
    )
    plot.axhline(float(constant), color="0.4", linestyle="--", label="best constant (median)")
    plot.set_xticks(range(len(budgets)), map(str, budgets))
    plot.set(xlabel="Lines a frame", ylabel=_ERROR.capitalize(), ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    return figure


@rc_context({"text.parse_math": False})  # A policy may be named after any file.
def write_figures(trials: Sequence[Trial], folder: Path, description: str) -> None:
    rows = [trial["row"] for trial in trials]
    colours = dict(zip(dict.fromkeys(row["policy"] for row in rows), cycle(SERIES_COLOURS)))
    budgets = sorted({row["lines"] for row in rows})
    for name, figure in (
        ("traces", _traces(trials, colours, budgets[-1])),
        ("paired", _paired(rows, budgets[-1])),
        ("distributions", _distributions(rows, colours, budgets)),
    ):
        save_figure(figure, folder / f"{name}.png", description, dpi=150)
