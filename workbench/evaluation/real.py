"""Accuracy on the public echo clips, which no model was trained on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench import InputError, Recording, Run, Settings, read, summarise
from workbench.api.scanning import complete
from workbench.evaluation.labels import read_labels
from workbench.evaluation.scoring import Row, full_scan_steps

_SAMPLED_STRIDE = 4


def clip_paths(data: Path, group: str) -> list[Path]:
    if not (paths := sorted((data / "echo" / group).glob("*"))):
        raise InputError(f"{data}: holds no clips in echo/{group}")
    return paths


def read_clips(data: Path, group: str) -> dict[str, Recording]:
    """By file name. Among the other views, those that the reader refuses are left out."""
    clips = {}
    for path in clip_paths(data, group):
        with suppress(*([InputError] if group == "other" else [])):
            clips[path.name] = read(path)
    return clips


def labelled_calipers(name: str) -> dict[str, Any]:
    """Settings that track a clip's first end-diastolic label."""
    label = read_labels()[name]["ED"][0]
    return {"task": "calipers", "calipers": label.points, "caliper_frame": label.frame}


def full_scan_lvid(recording: Recording, settings: Settings) -> np.ndarray:
    """(frames,) the reference."""
    return np.array([step.reference[0] for step in full_scan_steps(recording, settings)])


def tracker_against_labels(clips: dict[str, Recording], settings: Settings) -> Iterator[Row]:
    """The tracker starts on the first pass's ED calipers; its difference from that pass's ES, in %."""
    for name, phases in read_labels().items():
        label = phases["ES"][0]
        tracked = full_scan_lvid(clips[name], replace(settings, **labelled_calipers(name)))[label.frame]
        yield {"clip": name, "tracker, ES": round(100 * (tracked / label.lvid(clips[name]) - 1), 1)}


def spread_over_error(run: Run) -> float:
    """How far the samples lie from the posterior mean, over how far the full frame does. Ideally 1."""
    spread = error = 0.0
    for frame in range(0, len(run.steps), _SAMPLED_STRIDE):
        belief = run.beliefs[frame]
        spread += np.square(belief.samples - (mean := belief.mean.astype(float))).mean()
        error += np.square(run.recording.frames[frame] - mean).mean()
    return float(np.sqrt(spread / error))


def tracking(clips: dict[str, Recording], settings: Settings) -> Iterator[Row]:
    """The estimate against the full scan. Errors are over reliable frames, in % of their mean LVID."""
    for name, recording in clips.items():
        run = complete(Run(recording, settings), progress=False)
        summary, trace = summarise(run), run.trace()
        reference = trace.trusted(trace.reference)
        percent = 100 / np.nanmean(reference) if trace.reliable.any() else None
        yield {
            "clip": name,
            "frames": summary["frames"],
            "reliable frames": int(trace.reliable.sum()),
            "reliable": "yes" if summary["reliable"] else "no",
            "error": percent and round(summary["mae"] * percent, 1),
            "best constant": percent and round(summary["constant_mae"] * percent, 1),
            "largest step": percent and round(np.nanmax(np.abs(np.diff(reference)), initial=0) * percent),
            "heart rate": summary["heart_rate_bpm"],
            "spread over error": round(spread_over_error(run), 2),
        }
