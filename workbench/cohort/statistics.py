"""A cohort's errors by arm, and their paired differences. The clip is the unit: seeds are averaged first.

Errors are in % of each clip's mean reference, since clips need not share a unit.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

Row = dict[str, Any]
Arm = tuple[str, int]
"""A policy and a budget."""
LEVEL = 0.95
CONSTANT = "best constant"


def by_arm(rows: Sequence[Row], column: str = "error_percent") -> dict[Arm, dict[int, float]]:
    """Each arm's value for each clip. A clip that no trial could measure reliably is left out of all."""
    usable = {row["clip"] for row in rows if row["reliable"]}
    values: dict[Arm, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["clip"] in usable and row["error_percent"] is not None:
            values[row["policy"], row["lines"]][row["clip"]].append(row[column])
    return {
        arm: {clip: float(np.mean(seeds)) for clip, seeds in clips.items()} for arm, clips in values.items()
    }


def interval(values: Sequence[float]) -> Row:
    """The mean and Student's interval; one value has none."""
    mean, count = float(np.mean(values)), len(values)
    reach = (
        float(stdtrit(count - 1, (1 + LEVEL) / 2) * np.std(values, ddof=1) / count**0.5)
        if count > 1
        else None
    )
    return {
        "mean": mean,
        "low": None if reach is None else mean - reach,
        "high": None if reach is None else mean + reach,
    }


def summary_rows(rows: Sequence[Row]) -> list[Row]:
    others = {name: by_arm(rows, name) for name in ("constant_percent", "coverage", "reliable_share")}
    return [
        {"policy": arm[0], "lines": arm[1], "clips": len(errors)}
        | {f"error_percent_{key}": value for key, value in interval(list(errors.values())).items()}
        | {name: float(np.mean(list(values[arm].values()))) for name, values in others.items()}
        for arm, errors in by_arm(rows).items()
    ]


def paired_rows(rows: Sequence[Row]) -> list[Row]:
    """The first policy at each budget, minus every other policy at that budget or more, and minus the
    constant.
    """
    errors, constants, table = by_arm(rows), by_arm(rows, "constant_percent"), []
    for arm in (arm for arm in errors if arm[0] == rows[0]["policy"]):
        rivals = {
            other: values for other, values in errors.items() if other[0] != arm[0] and other[1] >= arm[1]
        }
        for rival, values in (rivals | {(CONSTANT, 0): constants[arm]}).items():
            if gaps := [error - values[clip] for clip, error in errors[arm].items() if clip in values]:
                names = {"policy": arm[0], "lines": arm[1], "against": rival[0], "against_lines": rival[1]}
                spread = {f"difference_{key}": value for key, value in interval(gaps).items()}
                table.append(names | {"clips": len(gaps), "wins": sum(gap < 0 for gap in gaps)} | spread)
    return table
