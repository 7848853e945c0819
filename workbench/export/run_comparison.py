"""Several runs side by side."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.run import Run
from workbench.export.exports import EXPORTS, PRINT_DPI
from workbench.export.files import new_file
from workbench.export.pictures import SERIES_COLOURS
from workbench.export.provenance import provenance
from workbench.export.summary import summarise


def comparison_row(run: Run) -> dict[str, Any]:
    summary, settings = summarise(run), run.settings_until()
    name = f"{Path(settings.policy).name}, {settings.lines} lines" + ", changed" * bool(settings.changes)
    return {
        "run": name + f", {settings.sampler}" * (settings.sampler != "fast"),
        "error": summary["error"] if run.shows_error else summary["mae"],
        "unit": "NRMSE" if run.shows_error else summary["unit"],
        "coverage": summary["coverage"],
        "reliable": summary["reliable_share"],
        "transmits": summary["transmits"],
        "frames/s": 1 / summary["seconds_per_frame"],
    }


def export_comparison(runs: Sequence[Run], path: str | Path, overwrite: bool = False) -> None:
    """The runs' traces on one plot, as PNG, SVG or PDF."""
    from matplotlib.figure import Figure

    from workbench.export.figure import draw_estimate, save_figure, time_axis

    path = Path(path)
    if path.suffix.lower() not in EXPORTS["figure"]:
        raise InputError(f"{path}: the name must end in {', '.join(EXPORTS['figure'])}")
    if len({(run.quantity, time_axis(run)[1]) for run in runs}) != 1:
        raise InputError(f"{path}: runs on one plot must measure the same thing, in the same units")
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    plot, (name, unit) = figure.subplots(), runs[0].quantity
    for run, colour in zip(runs, cycle(SERIES_COLOURS)):
        row, (x, label) = comparison_row(run), time_axis(run)
        text = f"{row['run']}: error {row['error'] or np.nan:.2g} {row['unit']}, {row['transmits']} transmits"
        if run.shows_error:
            plot.plot(x, [step.error for step in run.steps], color=colour, label=text)
        else:
            draw_estimate(plot, x, run.trace(), colour, text, None)
            plot.plot(
                x, run.trace().reference, "k--", linewidth=0.8, label="Full scan" if run is runs[-1] else None
            )
    plot.set(xlabel=label, ylabel="Image error (NRMSE)" if runs[0].shows_error else f"{name} ({unit})")
    for entry in figure.legend(loc="outside upper center", ncols=2, frameon=False).get_texts():
        entry.set_parse_math(False)
    with new_file(path, overwrite) as partial:
        save_figure(figure, partial, f"[{', '.join(map(provenance, runs))}]", PRINT_DPI)
