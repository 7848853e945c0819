"""The task model's own error on simulated patients, and how often the intervals hold the truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from sample_data.echo import simulate
from workbench import InputError, Recording, Run, Settings
from workbench.echo.beat_table import (
    QUANTITIES,
    Quantities,
    average_quantities,
    beat_lengths,
    beat_quantities,
)
from workbench.echo.beats import Beat
from workbench.echo.landmarks import Ruler
from workbench.echo.model_error import ModelError
from workbench.echo.rhythm import rhythm_of
from workbench.echo.settings import MEASURES
from workbench.echo.step import EchoRun
from workbench.echo.still import still_quantities
from workbench.evaluation.scoring import Row, full_scan_steps, steps_of

_FRAMES = 80
"""Two or three beats at the simulator's usual rates."""
_STILLS = 2
"""Of each patient. More would repeat the same errors."""
_FEWEST_PATIENTS = 3
_FULL, _FEW = "full scan", "few lines"


class Measured(NamedTuple):
    """In cm."""

    truth: np.ndarray
    """(beats, 4) in the order of LENGTHS, or (stills, 3) in the order of MEASURES."""
    lengths: np.ndarray
    """(beats, 3, 4) as from `beat_lengths`, or (stills, 3)."""


class Patient(NamedTuple):
    beats: dict[str, Measured]
    """Of the full scan and of the few lines, each where its table holds a beat."""
    stills: Measured
    """The reliable ones."""


def measure_patient(seed: int, settings: Settings, with_few_lines: bool) -> Patient:
    clip = simulate(seed, settings.frames or _FRAMES)
    truth = Ruler(clip.recording).lengths(torch.from_numpy(clip.landmarks)).numpy()
    scans = {_FULL: full_scan_steps} | ({_FEW: steps_of} if with_few_lines else {})
    runs: dict[str, Run] = {
        name: Run(clip.recording, settings, scan(clip.recording, settings)) for name, scan in scans.items()
    }
    beats = {name: measured for name, run in runs.items() if len((measured := _beats(run, truth)).truth)}
    return Patient(beats, _stills(clip.recording, settings, truth))


def _beats(run: EchoRun, truth: np.ndarray) -> Measured:
    traces, beats = {name: run.trace(name) for name in MEASURES}, rhythm_of(run).beats
    return Measured(
        np.array([_true_lengths(truth, beat) for beat in beats]),
        np.array([beat_lengths(traces, beat) for beat in beats]),
    )


def _true_lengths(truth: np.ndarray, found: Beat) -> np.ndarray:
    """At the true extremes near the found ones, so that a misplaced frame counts as error."""
    reach = (found.end_systole - found.end_diastole + 1) // 2
    diastole, systole = (truth[max(frame - reach, 0) : frame + reach + 1] for frame in found)
    return np.insert(diastole[diastole[:, 0].argmax()], 1, systole[:, 0].min())


def _stills(recording: Recording, settings: Settings, truth: np.ndarray) -> Measured:
    frames = np.linspace(0, recording.frame_count - 1, _STILLS).astype(int)
    steps = [
        full_scan_steps(replace(recording, frames=recording.frames[[frame]], times_s=None), settings)[0]
        for frame in frames
    ]
    reliable = [not step.problem for step in steps]
    return Measured(truth[frames][reliable], np.array([step.reference for step in steps])[reliable])


def fit_model_error(patients: Sequence[Patient]) -> ModelError:
    scans = [patient.beats[_FULL] for patient in patients if _FULL in patient.beats]
    stills = np.concatenate([np.log(each.stills.lengths / each.stills.truth) for each in patients])
    if min(len(scans), len(stills)) < _FEWEST_PATIENTS:
        raise InputError("too few of the clips could be measured; raise `clips` or `frames`")
    return ModelError.fit([np.log(scan.lengths[:, 0] / scan.truth) for scan in scans], stills)


def held_out_errors(patients: list[Patient]) -> list[ModelError]:
    """For each patient, the fit of all the others."""
    return [fit_model_error(patients[:index] + patients[index + 1 :]) for index in range(len(patients))]


def beat_coverage(patients: Sequence[Patient], errors: Sequence[ModelError]) -> Iterator[Row]:
    """The % of intervals that hold the truth, where each patient's are drawn with one of `errors`."""
    held: dict[tuple[str, str], list[dict[str, bool]]] = defaultdict(list)
    for patient, error in zip(patients, errors, strict=True):
        for scan, (truth, lengths) in patient.beats.items():
            exact = np.stack([truth] * 3, axis=1)
            held[scan, "beats"] += [
                _holds(beat_quantities(beat, "cm", error), beat_quantities(true, "cm", error))
                for beat, true in zip(lengths, exact, strict=True)
            ]
            averages = (average_quantities(list(each), "cm", error) for each in (lengths, exact))
            held[scan, "averages"].append(_holds(*averages))
    for (scan, kind), rows in held.items():
        yield {"scan": scan, "of": f"{len(rows)} {kind}", **_percentages(QUANTITIES, rows)}


def still_coverage(patients: Sequence[Patient], errors: Sequence[ModelError]) -> Iterator[Row]:
    """As `beat_coverage`, for single pictures."""
    rows = [
        _holds(still_quantities(lengths, "cm", error), still_quantities(truth, "cm", error))
        for patient, error in zip(patients, errors, strict=True)
        for truth, lengths in zip(*patient.stills, strict=True)
    ]
    if rows:
        yield {"of": f"{len(rows)} stills", **_percentages({name: name.upper() for name in MEASURES}, rows)}


def _holds(measured: Quantities, truth: Quantities) -> dict[str, bool]:
    """For the quantities that were not withheld."""
    return {key: value.low <= truth[key].value <= value.high for key, value in measured.items()}


def _percentages(names: dict[str, str], rows: list[dict[str, bool]]) -> Row:
    """`names` gives each key's heading."""
    columns = {name: [row[key] for row in rows if key in row] for key, name in names.items()}
    return {name: f"{np.mean(held):.0%}" if held else None for name, held in columns.items()}
