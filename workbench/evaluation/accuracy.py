"""How well the full scan measures: against experts, model labels and the simulator's truth."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from sample_data.echo import simulate
from workbench import Recording, Settings, read
from workbench.core.trace import Trace
from workbench.echo.landmarks import Ruler
from workbench.echo.settings import MEASURES
from workbench.evaluation.labels import read_labels
from workbench.evaluation.real import full_scan_lvid
from workbench.evaluation.scoring import Row, full_scan_steps
from workbench.io.labels import read_label_table

_FIRST_SEED = 8000
"""No model or threshold was chosen on these patients."""
_FRAMES = 40
_GROSS_PERCENT = 20
_PHASES = ("ED", "ES")


def _percent_errors(found: np.ndarray, points: np.ndarray, recording: Recording) -> np.ndarray:
    """Of lengths (..., 3), against calipers (..., 4, 2) on the grid."""
    return 100 * (found / Ruler(recording).lengths(torch.from_numpy(points)).numpy() - 1)


def _by_measure(values: np.ndarray) -> Row:
    return {name.upper(): round(float(value), 1) for name, value in zip(MEASURES, values, strict=True)}


def _summary(errors: np.ndarray, reliable: np.ndarray) -> Iterator[Row]:
    """Of (frames, 3) errors in %, over all frames and over the `reliable` ones."""
    for name, chosen in (("all", errors), ("reliable", errors[reliable])):
        if len(chosen):
            figures = {
                "median size": np.median(np.abs(chosen), axis=0),
                "mean size": np.abs(chosen).mean(axis=0),
                "bias": chosen.mean(axis=0),
                f"% of them over {_GROSS_PERCENT}%": 100 * (np.abs(chosen) > _GROSS_PERCENT).mean(axis=0),
            }
            for figure, values in figures.items():
                yield {"frames": f"{name} {len(chosen)}", "error, %": figure, **_by_measure(values)}


def against_experts(data: Path, settings: Settings) -> tuple[list[Row], list[Row]]:
    """A row for each picture in echo/expert, and a summary. Errors are in % of the experts' lengths."""
    folder, rows, errors, reliable = data / "echo" / "expert", [], [], []
    for name, (label,) in read_label_table(folder / "labels.csv").items():
        recording = read(folder / name)
        step = full_scan_steps(recording, settings)[label.frame]
        errors.append(_percent_errors(step.reference, label.on_grid(recording), recording))
        reliable.append(not step.problem)
        rows.append(
            {"picture": name, **_by_measure(errors[-1]), "problem": step.problem and str(step.problem)}
        )
    return rows, list(_summary(np.array(errors), np.array(reliable)))


def against_labels(clips: dict[str, Recording], settings: Settings) -> Iterator[Row]:
    """Differences in % of the labels' mean LVID. Each pass is compared at the frame that it chose."""
    columns = [f"{kind}, {phase}" for kind in ("passes differ", "model") for phase in _PHASES]

    def row(name: str, values: np.ndarray) -> Row:
        sizes = dict(zip(columns, values.round(1).tolist(), strict=True))
        return {"clip": name, **sizes, "model, mean size": round(float(np.abs(values[2:]).mean()), 1)}

    every = []
    for name, phases in read_labels().items():
        found = full_scan_lvid(clips[name], settings)
        labelled = np.array([[label.lvid(clips[name]) for label in phases[phase]] for phase in _PHASES])
        measured = np.array([[found[label.frame] for label in phases[phase]] for phase in _PHASES])
        mean = labelled.mean(axis=1)
        every.append(100 * np.append(np.ptp(labelled, axis=1) / mean, measured.mean(axis=1) / mean - 1))
        yield row(name, every[-1])
    yield row("mean size", np.abs(every).mean(axis=0))


def steadiness(clips: dict[str, Recording], settings: Settings) -> Iterator[Row]:
    """The largest step is from one reliable frame to the next, in % of the clip's mean LVID."""
    for name, recording in clips.items():
        trace = Trace.of(full_scan_steps(recording, settings))
        lvid = trace.trusted(trace.reference)
        step = np.nanmax(np.abs(np.diff(lvid)), initial=0)
        yield {
            "clip": name,
            "frames/s": recording.fps and round(recording.fps),
            "reliable frames, %": round(100 * trace.reliable_share),
            "reliable": "yes" if trace.mostly_reliable else "no",
            "largest step": round(100 * step / np.nanmean(lvid)) if step else None,
        }


def against_truth(clips: int, settings: Settings, first_seed: int = _FIRST_SEED) -> Iterator[Row]:
    """Errors in % of the true lengths, on simulated patients."""
    errors, reliable = [], []
    for seed in range(first_seed, first_seed + clips):
        clip = simulate(seed, settings.frames or _FRAMES)
        steps = full_scan_steps(clip.recording, settings)
        found = np.array([step.reference for step in steps])
        errors.append(_percent_errors(found, clip.landmarks, clip.recording))
        reliable += [not step.problem for step in steps]
    return _summary(np.concatenate(errors), np.array(reliable))
