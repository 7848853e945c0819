"""Several runs side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.pictures import series_colours
from workbench.core.run import Run
from workbench.core.run_table import exported_settings
from workbench.core.text_forms import code_name
from workbench.core.trace_plot import draw_estimate, time_axis
from workbench.export.exports import PRINT_DPI, export_for
from workbench.export.files import new_file
from workbench.export.provenance import provenance
from workbench.export.summary import lines_used, summarise


def comparison_row(run: Run) -> dict[str, Any]:
    summary, settings = summarise(run), exported_settings(run.settings_until())
    sampler = f", {settings['sampler']}" if "sampler" in run.settings.given() else ""
    error, unit = run.modality.score(run, summary)
    return {
        "run": f"{settings['policy']}, {lines_used(run)}{', changed' * bool(settings['changes'])}{sampler}"
        + ", corrected" * bool(run.corrections),
        "error": error,
        "unit": unit,
        "coverage": summary["coverage"],
        "reliable": summary["reliable_share"],
        "transmits": summary["transmits"],
        "frames/s": 1 / summary["seconds_per_frame"],
    }


def run_colours(runs: Sequence[Run]) -> list[str]:
    return series_colours([code_name(run.settings.policy) for run in runs])


def export_comparison(runs: Sequence[Run], path: str | Path, overwrite: bool = False) -> None:
    """The runs' traces on one plot, as PNG, SVG or PDF."""
    from matplotlib.figure import Figure

    from workbench.export.figure import save_figure

    path = Path(path)
    export_for(path, "figure")
    plotted = [run.modality.plotted(run, range(len(run.steps))) for run in runs]
    if len({(quantity, time_axis(run)[1]) for run, (_, quantity) in zip(runs, plotted, strict=True)}) != 1:
        raise InputError(f"{path}: runs on one plot must measure the same thing, in the same units")
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    plot, (name, unit), named = figure.subplots(), plotted[0][1], False
    for run, (trace, _), colour in zip(runs, plotted, run_colours(runs), strict=True):
        row, (x, label) = comparison_row(run), time_axis(run)
        error = "" if row["error"] is None else f"error {row['error']:.2g} {row['unit']}, "
        draw_estimate(plot, x, trace, colour, f"{row['run']}: {error}{row['transmits']} transmits", None)
        if np.isfinite(trace.reference).any():
            plot.plot(x, trace.reference, "k--", linewidth=0.8, label=None if named else "Full scan")
            named = True
    plot.set(xlabel=label, ylabel=f"{name} ({unit})")
    for entry in figure.legend(loc="outside upper center", ncols=2, frameon=False).get_texts():
        entry.set_parse_math(False)
    with new_file(path, overwrite) as partial:
        save_figure(figure, partial, f"[{', '.join(map(provenance, runs))}]", PRINT_DPI)
