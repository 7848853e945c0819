"""The figures that describe a recording or a whole run, as plain JSON values."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench.echo.beat_table import beat_table
from workbench.echo.beats import heart_rate_bpm
from workbench.recording import Recording
from workbench.run import Run
from workbench.settings import Settings


def describe(recording: Recording) -> dict[str, Any]:
    return {
        "kind": "echo",
        "frames": len(recording.frames),
        "shape": list(recording.shape),
        "fps": recording.fps,
        "cm_per_pixel": recording.cm_per_pixel and list(recording.cm_per_pixel),
        "sector": asdict(recording.sector),
        "notes": list(recording.notes),
    }


def exported_settings(settings: Settings) -> dict[str, Any]:
    """Without the folders of model files, which may name a person; the hashes identify the models."""
    return asdict(replace(settings, prior=Path(settings.prior).name, task=Path(settings.task).name))


def _warnings(run: Run) -> list[str]:
    count = len(run.steps)
    problems = Counter(step.problem for step in run.steps if step.problem)
    warnings = [
        f"{frames} of {count} frames are unreliable: {why}." for why, frames in problems.most_common()
    ]
    if count < run.planned_frames:
        warnings.append(f"Stopped after {count} of {run.planned_frames} frames.")
    return warnings


def summarise(run: Run) -> dict[str, Any]:
    """Errors are of LVID, over the reliable frames. An unreliable run has no heart rate and no averages."""
    trace = run.trace()
    reliable = trace.mostly_reliable
    views = [step.view[1] for step in run.steps if not step.problem and not step.settings.calipers]
    return {
        "frames": len(run.steps),
        "unit": run.recording.unit,
        "mae": trace.mae,
        "constant_mae": trace.constant_mae,
        "coverage": trace.coverage,
        "reliable_share": float(trace.reliable.mean()),
        "reliable": reliable,
        "heart_rate_bpm": heart_rate_bpm(trace.trusted(trace.estimate), run.times_s) if reliable else None,
        "beat_average": {key: value._asdict() for key, value in beat_table(run).average.items()},
        "mirrored": bool(np.mean(views) > 0.5) if views else None,
        "transmits": int(run.lines.sum()),
        "transmit_share": float(run.lines.mean()),
        "seconds_per_frame": float(np.mean([step.seconds for step in run.steps])),
        "warnings": _warnings(run),
        "notes": list(run.recording.notes),
        "settings": exported_settings(run.settings),
        "models": run.models,
    }


def headline(summary: dict[str, Any]) -> str:
    """A summary in a sentence or two, for the terminal, the window and the figure."""
    share = f"{summary['reliable_share']:.0%} of {summary['frames']} frames reliable"
    if not summary["reliable"]:
        return f"Not a reliable measurement: {share}."
    rate = f" Heart rate {summary['heart_rate_bpm']:.0f} bpm." if summary["heart_rate_bpm"] else ""
    return (
        f"LVID within {summary['mae']:.2f} {summary['unit']} of the full scan on average, from "
        f"{summary['transmit_share']:.1%} of the lines; {share}.{rate}"
    )
