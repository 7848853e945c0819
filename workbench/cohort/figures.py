"""The paper's figures for a cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from workbench.cohort.statistics import CONSTANT, CONSTANT_ERROR, LEVEL, Comparison, Method, interval
from workbench.cohort.trials import Trial
from workbench.core.pictures import SERIES_COLOURS, series_colours
from workbench.export.figure import save_figure

_TRACED_CLIPS = 3
_MOST_COLUMNS = 6
"""Of panels. The tables have every method, and a wider figure could not be read."""
_ERROR = "error (% of the mean reference)"


def _name(comparison: Comparison, method: Method) -> str:
    """Without the budget."""
    values = zip(comparison.swept, method[2:], strict=True) if method[0] != CONSTANT else ()
    return ", ".join([method[0], *(f"{setting} {value}" for setting, value in values)])


def _traces(trials: Sequence[Trial], comparison: Comparison, colours: dict[str, str], lines: int) -> Figure:
    """Of the clips with the most frames, so that the choice is blind to the errors."""
    rows, names = [trial["row"] for trial in trials], list(colours)[:_MOST_COLUMNS]
    frames = {row["clip"]: row["frames"] for row in rows if row["clip"] in comparison.clips}
    clips = sorted(frames, key=frames.__getitem__, reverse=True)[:_TRACED_CLIPS]
    figure = Figure(figsize=(4.2 * len(names), 2.3 * len(clips) + 0.4), layout="constrained")
    axes = figure.subplots(len(clips), len(names), sharey="row", squeeze=False)
    for row, trial in zip(rows, trials, strict=True):
        name = _name(comparison, comparison.method_of(row))
        if row["clip"] in clips and name in names and (row["lines"], row["seed"]) == (lines, rows[0]["seed"]):
            plot = axes[clips.index(row["clip"]), names.index(name)]
            estimate, low, high, reference = (np.array(curve, float) for curve in trial["trace"].values())
            plot.fill_between(np.arange(len(low)), low, high, color=colours[name], alpha=0.25, linewidth=0)
            plot.plot(estimate, color=colours[name])
            plot.plot(reference, "k--", linewidth=1)
            error = "" if row["mae_all"] is None else f": {row['mae_all']:.2g} {row['unit']}"
            plot.set(title=f"Clip {row['clip']}, {name}{error}", xlabel="Frame", ylabel=row["unit"])
    figure.suptitle(f"Estimate, its band and the full scan (dashed) at {lines} lines")
    return figure


def _paired(comparison: Comparison, lines: int) -> Figure:
    pairs = [
        (method, rival, errors)
        for method in comparison.methods
        for rival in comparison.rivals(method)
        if method[1] == lines and len(errors := comparison.pairs(method, rival)[0])
    ][:_MOST_COLUMNS]
    figure = Figure(figsize=(3.8 * max(1, len(pairs)), 4), layout="constrained")
    for number, (method, rival, errors) in enumerate(pairs, start=1):
        plot = figure.add_subplot(1, len(pairs), number)
        plot.axline((0, 0), slope=1, color="0.6", linewidth=1)
        plot.plot(errors[:, 1], errors[:, 0], "o", color=SERIES_COLOURS[0])
        mean, low, high = interval("difference", errors[:, 0] - errors[:, 1]).values()
        spread = "" if low is None else f"\n{LEVEL:.0%} interval {low:.2f} to {high:.2f}"
        limits = (0, 1.08 * errors.max() or 1)
        plot.set(xlim=limits, ylim=limits, aspect=1, title=f"Difference {mean:.2f}{spread}")
        plot.set(xlabel=_name(comparison, rival), ylabel=_name(comparison, method))
    figure.suptitle(f"Each patient's {_ERROR} at {lines} lines")
    return figure


def _distributions(comparison: Comparison, colours: dict[str, str], budgets: list[int]) -> Figure:
    figure = Figure(figsize=(2.6 * len(budgets) + 4, 4.6), layout="constrained")
    plot, width = figure.subplots(), 0.8 / len(colours)
    for name, colour in colours.items():
        plot.plot([], "s", color=colour, label=name)
    for method in comparison.methods:
        name, errors = _name(comparison, method), comparison.by_patient(method)
        place = budgets.index(method[1]) + (list(colours).index(name) + 0.5) * width - 0.4
        style: dict[str, Any] = {
            "boxprops": {"facecolor": f"{colours[name]}60"},
            "medianprops": {"color": "k"},
        }
        plot.boxplot(
            errors, positions=[place], widths=0.8 * width, patch_artist=True, showfliers=False, **style
        )
        plot.plot([place] * len(errors), errors, ".", color=colours[name], zorder=3)
    constant = np.median(comparison.by_patient(comparison.methods[0], CONSTANT_ERROR))
    plot.axhline(float(constant), color="0.4", linestyle="--", label=f"{CONSTANT} (median)")
    plot.set_xticks(range(len(budgets)), map(str, budgets))
    plot.set(xlabel="Lines per frame", ylabel=f"Each patient's {_ERROR}", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


@rc_context({"text.parse_math": False})  # A policy may be named after any file.
def write_figures(trials: Sequence[Trial], comparison: Comparison, folder: Path, description: str) -> None:
    policies = {_name(comparison, method): method[0] for method in comparison.methods}
    colours = dict(zip(policies, series_colours(list(policies.values())), strict=True))
    budgets = sorted({method[1] for method in comparison.methods})
    for name, figure in (
        ("traces", _traces(trials, comparison, colours, budgets[-1])),
        ("paired", _paired(comparison, budgets[-1])),
        ("distributions", _distributions(comparison, colours, budgets)),
    ):
        save_figure(figure, folder / f"{name}.png", description, dpi=150)
