"""Accuracy on the public echo clips, which no model was trained on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench import InputError, Recording, Run, Settings, read, summarise
from workbench.api.scanning import complete
from workbench.core.device import choose_device
from workbench.core.measurement import grey_levels
from workbench.echo.tasks import make_task
from workbench.evaluation.labels import read_labels
from workbench.evaluation.scoring import Row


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
    """(frames,) the task on each fully sampled frame."""
    device = choose_device(settings.device)
    task = make_task(recording, settings, device)
    return np.array([float(task(grey_levels(frame[None], device)).pooled[0]) for frame in recording.frames])


def against_labels(clips: dict[str, Recording], settings: Settings) -> Iterator[Row]:
    """Differences in % of the labels' mean. Each pass is compared at the frame that it chose."""
    for name, phases in read_labels().items():
        recording = clips[name]
        found = full_scan_lvid(recording, settings)
        labelled = np.array([[label.lvid(recording) for label in phases[phase]] for phase in ("ED", "ES")])
        measured = np.array([[found[label.frame] for label in phases[phase]] for phase in ("ED", "ES")])
        errors = 100 * (measured.mean(axis=1) / labelled.mean(axis=1) - 1)
        apart = 100 * np.ptp(labelled, axis=1) / labelled.mean(axis=1)
        tracked = full_scan_lvid(recording, replace(settings, **labelled_calipers(name)))
        yield {
            "clip": name,
            "passes differ, ED": round(apart[0], 1),
            "passes differ, ES": round(apart[1], 1),
            "model, ED": round(errors[0], 1),
            "model, ES": round(errors[1], 1),
            "model, mean size": round(np.abs(errors).mean(), 1),
            "tracker, ES": round(100 * (tracked[phases["ES"][0].frame] / labelled[1, 0] - 1), 1),
        }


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
        }
