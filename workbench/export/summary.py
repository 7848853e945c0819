"""The figures that describe a recording or a whole run, as plain JSON values."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.run import EchoRun, KSpaceRun, Run
from workbench.core.settings import Settings
from workbench.core.trace import calibration_end
from workbench.echo.beat_table import beat_table
from workbench.echo.beats import heart_rate_bpm
from workbench.echo.recording import Recording
from workbench.echo.trust import BLANK
from workbench.mri.kspace import KSpace

_MOVED_WEIGHT = 0.15
"""Below this, a patient's earlier frames no longer predict the lines."""
_MOVED_FRAMES = 10
_SPARSE_STILL = 0.1
_COMPLEX_BYTES = 8


def describe(recording: Recording | KSpace) -> dict[str, Any]:
    about = {
        "kind": "kspace" if isinstance(recording, KSpace) else "echo",
        "frames": recording.frame_count,
        "shape": list(recording.shape),
        "fps": recording.fps,
        "cm_per_pixel": recording.cm_per_pixel and list(recording.cm_per_pixel),
        "sector": None if isinstance(recording, KSpace) else asdict(recording.sector),
    }
    if isinstance(recording, KSpace):
        about |= {
            "slices": len(recording.images),
            "coils": recording.coils,
            "has_phase": recording.has_phase,
            "acquired_lines": int(recording.available.sum(axis=1).min()),
        }
    return about | {"notes": list(recording.notes)}


def exported_settings(settings: Settings) -> dict[str, Any]:
    """Without the folders of files, which may name a person; the hashes identify the models."""
    changes = {frame: _without_folders(new) for frame, new in settings.schedule.items()}
    # Written again only if need be, so that the text stays as the user gave it.
    rewritten = {} if changes == settings.schedule else {"changes": json.dumps(changes)}
    return _without_folders(settings.as_dict()) | rewritten


def _without_folders(values: dict[str, Any]) -> dict[str, Any]:
    return values | {
        name: Path(values[name]).name
        for name in ("prior", "task", "policy")
        if name in values and not values[name].startswith(("zeahub/", "hf://"))
    }


def _warnings(run: Run) -> list[str]:
    count = len(run.steps)
    problems = Counter(step.problem for step in run.steps if step.problem)
    warnings = [
        f"{frames} of {count} frames are unreliable: {why}." for why, frames in problems.most_common()
    ]
    if count < run.planned_frames:
        warnings.append(f"Stopped after {count} of {run.planned_frames} frames.")
    return warnings


def probe_moved_at(run: EchoRun) -> int | None:
    """The first frame of a stretch in which the calibration frames stopped matching the lines."""
    first = calibration_end(run.steps)
    doubted = [
        int(step.patient_weight < _MOVED_WEIGHT and step.problem != BLANK) for step in run.steps[first:]
    ]
    if not run.settings.calibration_frames or len(doubted) < _MOVED_FRAMES:
        return None
    starts = np.flatnonzero(np.convolve(doubted, np.ones(_MOVED_FRAMES, int), "valid") == _MOVED_FRAMES)
    return first + int(starts[0]) if len(starts) else None


def _of_echo(run: EchoRun, warnings: list[str]) -> dict[str, Any]:
    trace = run.trace()
    beating = trace.mostly_reliable and run.measures_lengths
    views = [step.view[1] for step in run.steps if not step.problem and not step.settings.calipers]
    if (moved := probe_moved_at(run)) is not None:
        warnings.append(
            f"From frame {moved} the calibration no longer fits, and was set aside: has the probe moved?"
        )
    return {
        "heart_rate_bpm": heart_rate_bpm(trace.trusted(trace.estimate), run.times_s) if beating else None,
        "beat_average": {key: value._asdict() for key, value in beat_table(run).average.items()},
        "excluded_beats": sorted(run.excluded_beats),
        "mirrored": bool(np.mean(views) > 0.5) if views and run.measures_lengths else None,
    }


def _of_kspace(run: KSpaceRun, warnings: list[str]) -> dict[str, Any]:
    if run.recording.frame_count == 1 and run.lines.mean() < _SPARSE_STILL:
        warnings.append(f"A still has no other frames to draw on: try {run.recording.line_count // 4} lines.")
    errors = [step.error for step in run.steps[run.settings.calibration_frames :]]
    return {"error": float(np.mean(errors)) if errors else None, "heart_rate_bpm": None}


def summarise(run: Run) -> dict[str, Any]:
    """Errors are of the first trace, over its reliable frames.

    An unreliable run has no rate and no averages.
    """
    trace, warnings, recording, lines = run.trace(), _warnings(run), run.recording, run.lines
    on_kspace = isinstance(recording, KSpace)
    line_bytes = _COMPLEX_BYTES * recording.shape[1] if on_kspace else recording.frames.shape[1]
    full_rate = recording.fps and recording.fps * line_bytes * recording.line_count
    return {
        "kind": "kspace" if on_kspace else "echo",
        "frames": len(run.steps),
        "quantity": run.quantity.name,
        "unit": run.quantity.unit,
        "mae": trace.mae,
        "constant_mae": trace.constant_mae,
        "band": run.band_name,
        "coverage": trace.coverage,
        "reliable_share": trace.reliable_share,
        "reliable": trace.mostly_reliable,
        **(_of_kspace if on_kspace else _of_echo)(run, warnings),
        "transmits": int(lines.sum()),
        "full_scan_transmits": lines.size,
        "transmit_share": float(lines.mean()),
        "bytes_per_second": full_rate and full_rate * float(lines.mean()),
        "full_scan_bytes_per_second": full_rate,
        "seconds_per_frame": float(np.mean([step.seconds for step in run.steps])),
        "warnings": warnings,
        "notes": list(recording.notes),
        "settings": exported_settings(run.settings),
        "models": run.models,
    }


def headline(summary: dict[str, Any]) -> str:
    """A summary in a sentence or two, for the terminal, the window and the figure."""
    share = f"{summary['reliable_share']:.0%} of the scan's frames reliable"
    lines = f"{summary['transmit_share']:.1%} of the lines"
    if not summary["reliable"]:
        return f"Not a reliable measurement: {share}."
    if summary["mae"] is None:
        return "No reliable frame follows the calibration, so there is no error to report."
    if summary["kind"] == "kspace":
        where = "in the region" if summary["settings"]["region"] else "on average"
        return f"Image error {summary['error']:.1%} (NRMSE) {where}, from {lines}."
    rate = f" Heart rate {summary['heart_rate_bpm']:.0f} bpm." if summary["heart_rate_bpm"] else ""
    error = f"{summary['mae']:.2g}" if summary["unit"] == "a.u." else f"{summary['mae']:.2f}"
    return (
        f"{summary['quantity']} within {error} {summary['unit']} of the full scan on average, from {lines}; "
        f"{share}.{rate}"
    )
