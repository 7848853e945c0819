"""A cohort's errors by method, and their paired differences, with Student's intervals.

The patient is the unit, since one patient's clips are not independent: seeds are averaged within a clip, and
clips within a patient. Errors are in % of each clip's mean reference, since clips need not share a unit.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

TableRow = dict[str, Any]
Method = tuple[Any, ...]
"""A policy, a budget and the value of each swept setting: an arm less its seed."""
LEVEL = 0.95
CONSTANT = "best constant"
ERROR, CONSTANT_ERROR = "error_all_percent", "constant_all_percent"
"""Over every frame whose reference is sound. Which frames are reliable depends on the policy."""


def interval(name: str, values: Iterable[float]) -> TableRow:
    """The mean and its interval, as columns. One value has no interval."""
    sample = np.array(list(values))
    row: TableRow = dict.fromkeys(("mean", "low", "high"))
    if len(sample):
        row["mean"] = float(sample.mean())
    if len(sample) > 1:
        reach = float(stdtrit(len(sample) - 1, (1 + LEVEL) / 2) * sample.std(ddof=1) / len(sample) ** 0.5)
        row |= {"low": row["mean"] - reach, "high": row["mean"] + reach}
    return {f"{name}_{key}": value for key, value in row.items()}


def _means(pairs: Iterable[tuple[int, float]]) -> dict[int, float]:
    groups = defaultdict(list)
    for group, value in pairs:
        groups[group].append(value)
    return {group: float(np.mean(values)) for group, values in groups.items()}


class Comparison:
    def __init__(self, rows: Sequence[TableRow], swept: Sequence[str] = ()) -> None:
        """Of the rows of results, in the order of the arms. `swept` names their further settings."""
        self.swept, self._columns = swept, ("policy", "lines", *swept)
        self._patients = {row["clip"]: row["patient"] for row in rows}
        self._rows: dict[Method, list[TableRow]] = defaultdict(list)
        for row in (row for row in rows if row["measurable"] and row[ERROR] is not None):
            self._rows[self.method_of(row)].append(row)
        self.methods = list(self._rows)
        self.clips = {row["clip"] for rows in self._rows.values() for row in rows}
        """Those that count."""

    def method_of(self, row: TableRow) -> Method:
        return tuple(row[column] for column in self._columns)

    def _by_clip(self, method: Method, column: str) -> dict[int, float]:
        return _means((row["clip"], row[column]) for row in self._rows[method] if row[column] is not None)

    def _pooled(self, by_clip: Mapping[int, float]) -> list[float]:
        return list(_means((self._patients[clip], value) for clip, value in by_clip.items()).values())

    def by_patient(self, method: Method, column: str = ERROR) -> list[float]:
        return self._pooled(self._by_clip(method, column))

    def summary(self) -> list[TableRow]:
        def mean(method: Method, column: str) -> float | None:
            return float(np.mean(values)) if (values := self.by_patient(method, column)) else None

        return [
            dict(zip(self._columns, method, strict=True))
            | {"patients": len(self.by_patient(method)), "clips": len(self._by_clip(method, ERROR))}
            | interval(ERROR, self.by_patient(method))
            | {CONSTANT_ERROR: mean(method, CONSTANT_ERROR)}
            | interval("error_percent", self.by_patient(method, "error_percent"))
            | {name: mean(method, name) for name in ("constant_percent", "coverage", "reliable_share")}
            for method in self.methods
        ]

    def rivals(self, method: Method) -> list[Method]:
        """The first policy meets the others at its budget or more, and the constant. Swept values meet the
        first ones.
        """
        policy, lines, *values = method
        first_policy, _, *first_values = self.methods[0]
        rivals = []
        if policy == first_policy:
            others = (other for other in self.methods if other[0] != policy and other[1] >= lines)
            rivals += [*(other for other in others if list(other[2:]) == values), (CONSTANT, 0, *values)]
        return rivals + [(policy, lines, *first_values)] * (values != first_values)

    def pairs(self, method: Method, rival: Method) -> tuple[np.ndarray, int]:
        """(patients, 2) errors of the two, over the clips that both have, and the number of those clips."""
        ours = self._by_clip(method, ERROR)
        theirs = self._by_clip(*((method, CONSTANT_ERROR) if rival[0] == CONSTANT else (rival, ERROR)))
        clips = sorted(ours.keys() & theirs.keys())
        sides = [self._pooled({clip: side[clip] for clip in clips}) for side in (ours, theirs)]
        return np.transpose(sides), len(clips)

    def paired(self) -> list[TableRow]:
        against = ("against", *(f"against_{column}" for column in self._columns[1:]))
        table = []
        for method, rival in ((ours, other) for ours in self.methods for other in self.rivals(ours)):
            errors, clips = self.pairs(method, rival)
            if clips:
                differences = errors[:, 0] - errors[:, 1]
                table.append(
                    dict(zip((*self._columns, *against), (*method, *rival), strict=True))
                    | {"patients": len(errors), "clips": clips, "wins": int((differences < 0).sum())}
                    | interval("difference", differences)
                )
        return table
