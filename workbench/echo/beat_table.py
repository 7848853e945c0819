"""Chamber quantities for each beat and on average, with 90% intervals."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # loads scipy.special only when it is used

from workbench.core.errors import InputError
from workbench.core.trace import Trace
from workbench.echo.bands import LEVEL
from workbench.echo.beats import Beat
from workbench.echo.marks import Marks, marks_of
from workbench.echo.model_error import LENGTHS, ModelError, intervals_note, model_error_of
from workbench.echo.rhythm import Rhythm, rhythm_of
from workbench.echo.settings import MEASURES
from workbench.echo.step import EchoRun

QUANTITIES = {
    "lvidd": "LVIDd",
    "lvids": "LVIDs",
    "ivsd": "IVSd",
    "lvpwd": "LVPWd",
    "relative_wall_thickness": "RWT",
    "fractional_shortening": "FS",
    "teichholz_ef": "EF (Teichholz, not advised)",
    "lv_mass": "LV mass",
}
CORRECTED = "*"
CORRECTED_NOTE = f"{CORRECTED} Rests on calipers or a frame that the user corrected."
TEICHHOLZ_NOTE = (
    "Guidelines advise against Teichholz EF, which assumes the ventricle's shape from one diameter."
)


class Value(NamedTuple):
    value: float
    low: float
    high: float
    unit: str

    def text(self, gap: str = " ", corrected: bool = False) -> str:
        digits = 2 if self.unit in ("cm", "") else 0
        if 0 < self.high - self.low < 2 * 10**-digits:  # or its ends could be printed alike
            digits = 1 - int(np.floor(np.log10(self.high - self.low)))
        value = f"{self.value:.{digits}f} {self.unit}".rstrip() + CORRECTED * corrected
        return f"{value}{gap}({self.low:.{digits}f} to {self.high:.{digits}f})"


Quantities = dict[str, Value]
"""Those that could be measured, by their keys."""


class BeatTable(NamedTuple):
    beats: list[Beat]
    rows: list[Quantities]
    average: Quantities
    """Over the beats that the user has not excluded."""
    excluded: Sequence[bool] = ()
    """For each beat."""
    corrected: Sequence[set[str]] = ()
    """For each beat: the keys of the quantities that the user's corrections changed."""

    @property
    def corrected_on_average(self) -> set[str]:
        counted = (keys for keys, left_out in zip(self.corrected, self.excluded, strict=True) if not left_out)
        return set().union(*counted)

    @property
    def keys(self) -> list[str]:
        """Of the quantities that some beat has."""
        return [key for key in QUANTITIES if any(key in row for row in self.rows)]

    @property
    def counted(self) -> list[Beat]:
        return [beat for beat, excluded in zip(self.beats, self.excluded, strict=True) if not excluded]

    def cells(self, keys: Sequence[str]) -> list[list[str]]:
        """The average and then each beat as text of two lines, in the order of `keys`."""
        rows = zip((self.average, *self.rows), (self.corrected_on_average, *self.corrected), strict=True)
        return [[row[key].text("\n", key in own) if key in row else "" for key in keys] for row, own in rows]


# The formulae are those of Lang et al. 2015, J Am Soc Echocardiogr 28:1, and of Teichholz et al. 1976,
# Am J Cardiol 37:7. They take numbers or arrays.
def fractional_shortening(lvidd: Any, lvids: Any) -> Any:
    """In %."""
    return 100 * (lvidd - lvids) / lvidd


def teichholz_ef(lvidd_cm: Any, lvids_cm: Any) -> Any:
    """In %."""
    diastolic, systolic = (7 * diameter**3 / (2.4 + diameter) for diameter in (lvidd_cm, lvids_cm))
    return 100 * (diastolic - systolic) / diastolic


def relative_wall_thickness(lvidd: Any, lvpwd: Any) -> Any:
    return 2 * lvpwd / lvidd


def lv_mass(ivsd_cm: Any, lvidd_cm: Any, lvpwd_cm: Any) -> Any:
    """In grams."""
    return 0.8 * 1.04 * ((ivsd_cm + lvidd_cm + lvpwd_cm) ** 3 - lvidd_cm**3) + 0.6


_DERIVED: dict[str, tuple[Callable[..., Any], tuple[str, ...], str]] = {
    "relative_wall_thickness": (relative_wall_thickness, ("lvidd", "lvpwd"), ""),
    "fractional_shortening": (fractional_shortening, ("lvidd", "lvids"), "%"),
    "teichholz_ef": (teichholz_ef, ("lvidd", "lvids"), "%"),
    "lv_mass": (lv_mass, ("ivsd", "lvidd", "lvpwd"), "g"),
}
_NEED_CM = ("teichholz_ef", "lv_mass")


def beat_lengths(traces: Mapping[str, Trace], beat: Beat) -> np.ndarray:
    """(3, 4): the estimate and the ends of its band for each of LENGTHS; NaN where it is unreliable."""
    lengths = np.full((3, len(LENGTHS)), np.nan)
    for index, key in enumerate(LENGTHS):
        trace, frame = traces[key[:-1]], beat.end_systole if key == "lvids" else beat.end_diastole
        if trace.reliable[frame]:
            lengths[:, index] = trace.estimate[frame], trace.low[frame], trace.high[frame]
    return lengths


def beat_quantities(lengths: np.ndarray, unit: str, error: ModelError, averaged: int = 1) -> Quantities:
    """From `beat_lengths`, for a beat that is one of `averaged` in a mean.

    Each source of error in turn is moved to either end of its interval, and the effects add in quadrature.
    The sources are the band of each length, and the independent parts of the model's error.
    """
    centre, low, high = lengths
    shifts, alone = error.shifts(averaged), np.eye(len(LENGTHS), dtype=bool)
    moved = [
        centre * np.exp(shifts),
        centre / np.exp(shifts),
        *(np.where(alone, end, centre) for end in (low, high)),
    ]
    cases = dict(zip(LENGTHS, np.vstack([centre, *moved]).clip(1e-6).T, strict=True))
    outcomes = {key: (values, unit) for key, values in cases.items()} | {
        key: (formula(*(cases[name] for name in inputs)), own_unit)
        for key, (formula, inputs, own_unit) in _DERIVED.items()
        if unit == "cm" or key not in _NEED_CM
    }
    return {key: _spanning(*outcome) for key, outcome in outcomes.items() if np.isfinite(outcome[0][0])}


def _spanning(cases: np.ndarray, unit: str) -> Value:
    """The first of `cases` is the value, and each other has one source of error moved."""
    value = float(cases[0])
    down, up = (float(np.linalg.norm(side(cases - value, 0))) for side in (np.minimum, np.maximum))
    return _bounded(value, value - down, value + up, unit)


def _bounded(value: float, low: float, high: float, unit: str) -> Value:
    return Value(value, max(low, 0.0), min(high, 100.0) if unit == "%" else high, unit)


def average_quantities(beats: Sequence[np.ndarray], unit: str, error: ModelError) -> Quantities:
    """Averaging narrows only the part of the model's error that changes from beat to beat."""
    rows = [beat_quantities(lengths, unit, error, len(beats)) for lengths in beats]
    columns = {key: [row[key] for row in rows if key in row] for key in QUANTITIES}
    return {key: _mean(values) for key, values in columns.items() if values}


def _mean(values: list[Value]) -> Value:
    """Widened to Student's interval where the beats scatter by more than their own intervals allow."""
    value, low, high = np.mean([given[:3] for given in values], axis=0).tolist()
    if len(values) > 2:
        scatter = np.std([given.value for given in values], ddof=1) / len(values) ** 0.5
        reach = float(scipy.special.stdtrit(len(values) - 1, (1 + LEVEL) / 2) * scatter)
        low, high = min(low, value - reach), max(high, value + reach)
    return _bounded(value, low, high, values[0].unit)


def beat_table(run: EchoRun, full_scan: bool = False, rhythm: Rhythm | None = None) -> BeatTable:
    """From the estimate of a reliable run, or from the `full_scan` with its corrections.

    Both have the same beats. Quantities that need centimetres are absent without them. A caller that
    has the run's `rhythm` already gives it here.
    """
    rhythm = rhythm or rhythm_of(run)
    if not (beats := rhythm.beats):
        return BeatTable([], [], {})
    traces = {
        name: Trace.of_full_scan(run.steps, index) if full_scan else run.trace(name)
        for index, name in enumerate(MEASURES)
    }
    unit, error = run.recording.unit, model_error_of(run)
    usable = full_scan or traces["lvid"].mostly_reliable
    lengths = [beat_lengths(traces, beat) * (1 if usable else np.nan) for beat in beats]
    excluded = [bool(_marks(run, beat)) for beat in beats]
    kept = [each for each, is_excluded in zip(lengths, excluded, strict=True) if not is_excluded]
    rows = [beat_quantities(each, unit, error) for each in lengths]
    found = marks_of(rhythm.found)
    corrected = [_corrected(run, beat, found, full_scan) for beat in beats]
    return BeatTable(beats, rows, average_quantities(kept, unit, error), excluded, corrected)


def _corrected(run: EchoRun, beat: Beat, found: Marks, full_scan: bool) -> set[str]:
    keys = set()
    for key in LENGTHS:
        frame, phase = (beat.end_systole, "ES") if key == "lvids" else (beat.end_diastole, "ED")
        if found.get(frame) != phase or (full_scan and is_corrected(run, frame, MEASURES.index(key[:-1]))):
            keys.add(key)
    return keys | {key for key, (_, inputs, _) in _DERIVED.items() if keys & set(inputs)}


def is_corrected(run: EchoRun, frame: int, measure: int) -> bool:
    """Whether the full scan's value of one of MEASURES differs from what the model gave."""
    step = run.steps[frame]
    read = run.uncorrected.get(frame, step)
    same = np.isclose(read.reference[measure], step.reference[measure], rtol=1e-3, equal_nan=True)
    return read.reference_problem != step.reference_problem or not same


def beat_tables(run: EchoRun) -> dict[str, BeatTable]:
    """By what they were measured on, the best first: the full scan if there is one, and the few lines."""
    rhythm = rhythm_of(run)
    tables = {"Full scan": beat_table(run, True, rhythm), "Few lines": beat_table(run, False, rhythm)}
    return {name: table for name, table in tables.items() if table.keys}


def beat_notes(run: EchoRun, *tables: BeatTable) -> list[str]:
    """What a reader of the `tables` must know."""
    keys = {key for table in tables for key in table.keys}
    corrected = any(keys for table in tables for keys in table.corrected)
    return (
        [intervals_note(run)] * bool(keys)
        + [TEICHHOLZ_NOTE] * ("teichholz_ef" in keys)
        + [CORRECTED_NOTE] * corrected
    )


def _marks(run: EchoRun, beat: Beat) -> set[int]:
    """The excluded frames that mean this beat. Another release may have put its end-diastole nearby."""
    reach = beat.end_systole - beat.end_diastole
    return {frame for frame in run.excluded_beats if abs(frame - beat.end_diastole) < reach}


def count_beat(run: EchoRun, beat: Beat, counts: bool) -> None:
    """Take a beat into the run's averages, or leave it out."""
    run.excluded_beats -= _marks(run, beat)
    if not counts:
        run.excluded_beats.add(beat.end_diastole)


def exclude_beat(run: EchoRun, number: int) -> None:
    """Leave a beat, counted from 1, out of the run's averages."""
    beats = rhythm_of(run).beats
    if not 1 <= number <= len(beats):
        raise InputError(f"beat {number} cannot be excluded: the run has {len(beats)}")
    count_beat(run, beats[number - 1], counts=False)
