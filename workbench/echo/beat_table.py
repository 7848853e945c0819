"""Chamber quantities for each beat and on average, with 90% intervals."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from workbench.core.errors import InputError
from workbench.echo.bands import LEVEL
from workbench.echo.beats import Beat, find_beats
from workbench.echo.settings import MEASURES
from workbench.echo.step import EchoRun


class Value(NamedTuple):
    value: float
    low: float
    high: float
    unit: str

    def text(self, gap: str = " ") -> str:
        digits = 2 if self.unit == "cm" else 0
        return f"{self.value:.{digits}f} {self.unit}{gap}({self.low:.{digits}f} to {self.high:.{digits}f})"


class BeatTable(NamedTuple):
    beats: list[Beat]
    rows: list[dict[str, Value]]
    """For each beat, the quantities that could be measured, by their key in QUANTITIES."""
    average: dict[str, Value]
    """Over the beats that the user has not excluded."""


_SETTLING_FRAMES = 4
QUANTITIES = {
    "lvidd": "LVIDd",
    "lvids": "LVIDs",
    "ivsd": "IVSd",
    "lvpwd": "LVPWd",
    "fractional_shortening": "FS",
    "teichholz_ef": "EF (Teichholz estimate)",
    "lv_mass": "LV mass",
}


def fractional_shortening(lvidd: float, lvids: float) -> float:
    """In %."""
    return 100 * (lvidd - lvids) / lvidd


def teichholz_ef(lvidd_cm: float, lvids_cm: float) -> float:
    """In %."""
    diastolic, systolic = (7 * diameter**3 / (2.4 + diameter) for diameter in (lvidd_cm, lvids_cm))
    return 100 * (diastolic - systolic) / diastolic


def lv_mass(ivsd_cm: float, lvidd_cm: float, lvpwd_cm: float) -> float:
    """In grams."""
    return 0.8 * 1.04 * ((ivsd_cm + lvidd_cm + lvpwd_cm) ** 3 - lvidd_cm**3) + 0.6


def _derive(formula: Callable[..., float], unit: str, *inputs: Value) -> Value:
    """Each input is moved to either end of its band in turn, and the effects add in quadrature."""
    centre = [given.value for given in inputs]
    value = formula(*centre)
    effects = [
        formula(*centre[:index], max(inputs[index][end], 1e-6), *centre[index + 1 :]) - value
        for index, end in product(range(len(inputs)), (1, 2))
    ]
    down, up = (float(np.linalg.norm(side(effects, 0))) for side in (np.minimum, np.maximum))
    return Value(value, max(value - down, 0.0), min(value + up, 100.0) if unit == "%" else value + up, unit)


def _average(values: list[Value]) -> Value:
    """A patient's errors repeat from beat to beat, so averaging is not taken to narrow the band."""
    value, low, high = np.mean([given[:3] for given in values], axis=0).tolist()
    if len(values) > 2:
        scatter = np.std([given.value for given in values], ddof=1) / len(values) ** 0.5
        reach = float(stdtrit(len(values) - 1, (1 + LEVEL) / 2) * scatter)
        low, high = min(low, value - reach), max(high, value + reach)
    return Value(value, low, high, values[0].unit)


def beat_table(run: EchoRun) -> BeatTable:
    """From the estimate of a reliable run. Quantities that need centimetres are absent without them."""
    if not run.quantity.is_length:
        return BeatTable([], [], {})
    traces = {measure: run.trace(measure) for measure in MEASURES}
    unit = run.recording.unit
    lvid = traces["lvid"]
    beats = find_beats(lvid.trusted(lvid.estimate), run.times_s) if lvid.mostly_reliable else []
    # The first frames rest on a handful of lines, so their beat counts only if it is the only one.
    beats = [beat for beat in beats if beat.end_diastole >= _SETTLING_FRAMES] or beats
    rows = []
    for diastole, systole in beats:
        places = {"lvidd": diastole, "lvids": systole, "ivsd": diastole, "lvpwd": diastole}
        row = {
            key: Value(trace.estimate[frame], trace.low[frame], trace.high[frame], unit)
            for key, frame in places.items()
            if (trace := traces[key[:-1]]).reliable[frame]
        }
        row["fractional_shortening"] = _derive(fractional_shortening, "%", row["lvidd"], row["lvids"])
        if unit == "cm":
            row["teichholz_ef"] = _derive(teichholz_ef, "%", row["lvidd"], row["lvids"])
            if "ivsd" in row:
                row["lv_mass"] = _derive(lv_mass, "g", row["ivsd"], row["lvidd"], row["lvpwd"])
        rows.append(row)
    kept = [row for beat, row in zip(beats, rows, strict=True) if beat.end_diastole not in run.excluded_beats]
    return BeatTable(
        beats, rows, {key: _average([row[key] for row in kept]) for key in (kept[0] if kept else ())}
    )


def exclude_beat(run: EchoRun, number: int) -> None:
    """Leave a beat, counted from 1, out of the run's averages."""
    beats = beat_table(run).beats
    if not 1 <= number <= len(beats):
        raise InputError(f"beat {number} cannot be excluded: the run has {len(beats)}")
    run.excluded_beats.add(int(beats[number - 1].end_diastole))
