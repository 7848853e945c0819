"""A sweep as a figure or a table."""

import json
from pathlib import Path

from workbench.cohort.sweep import Sweep
from workbench.core.errors import InputError
from workbench.core.pictures import series_colours
from workbench.export.exports import EXPORTS, PRINT_DPI
from workbench.export.files import new_file, write_csv

SUFFIXES = (*EXPORTS["figure"].suffixes, ".csv")


def _write_figure(sweep: Sweep, path: Path) -> None:
    from matplotlib.figure import Figure

    from workbench.export.figure import save_figure

    figure, curves = Figure(figsize=(6.5, 4.5), layout="constrained"), sweep.curves
    plot = figure.subplots()
    for (policy, name), colour in zip(curves, series_colours([each for each, _ in curves]), strict=True):
        values, errors, low, high = curves[policy, name]
        plot.errorbar(values, errors, (errors - low, high - errors), fmt="o-", color=colour, label=name)
    across, up = sweep.axis_titles
    plot.set(xlabel=across, ylabel=up, ylim=(0, None), xticks=sorted({point.value for point in sweep.points}))
    for entry in plot.legend(frameon=False).get_texts():
        entry.set_parse_math(False)
    save_figure(figure, path, json.dumps(sweep.about), PRINT_DPI)


def export_sweep(sweep: Sweep, path: Path, overwrite: bool = False) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name must end in {', '.join(SUFFIXES)}")
    with new_file(path, overwrite) as partial:
        if path.suffix.lower() == ".csv":
            heads = ("policy", "curve", sweep.setting, "error", "low", "high", "unit", "provenance")
            write_csv(
                partial, [heads, *((*each, sweep.unit, json.dumps(sweep.about)) for each in sweep.points)]
            )
        else:
            _write_figure(sweep, partial)
