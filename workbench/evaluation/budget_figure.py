"""Error against budget, for each policy."""

from collections.abc import Sequence
from pathlib import Path

from workbench.evaluation.scoring import Row
from workbench.export.files import new_file


def write_budget_figure(rows: Sequence[Row], path: Path) -> None:
    """`rows` are those of `compare_policies` on simulated clips."""
    from matplotlib.figure import Figure

    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", title="Simulated patients")
    for policy in dict.fromkeys(row["policy"] for row in rows):
        lines, errors = zip(
            *((row["lines"], row["error, %"]) for row in rows if row["policy"] == policy), strict=True
        )
        axes.plot(lines, errors, "k--" if policy == "oracle" else "o-", label=policy, markersize=4)
    axes.set(xlabel="Lines a frame, of 256", ylabel="LVID's distance from the full scan, %")
    axes.set_xticks(budgets := sorted({int(row["lines"] or 0) for row in rows}), map(str, budgets))
    axes.set_yticks(ticks := (0.5, 1, 2, 5, 10, 20), map(str, ticks))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    with new_file(path, overwrite=True) as partial:
        figure.savefig(partial, dpi=110)
