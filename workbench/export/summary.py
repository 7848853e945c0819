"""The figures that describe a recording or a whole run, as plain JSON values, and those figures in words."""

from collections import Counter
from dataclasses import fields
from typing import Any

import numpy as np

from workbench.core.modality import Scan
from workbench.core.run import Run
from workbench.core.run_table import exported_settings
from workbench.core.settings import Acquisition
from workbench.core.trace_plot import band_name


def describe(recording: Scan) -> dict[str, Any]:
    return {
        "kind": recording.modality.name,
        "frames": recording.frame_count,
        "shape": list(recording.shape),
        "fps": recording.fps,
        "cm_per_pixel": recording.cm_per_pixel and list(recording.cm_per_pixel),
        **recording.modality.describe(recording),
        "notes": list(recording.notes),
    }


def _warnings(run: Run) -> list[str]:
    count = len(run.steps)
    problems = Counter(step.problem for step in run.steps if step.problem)
    warnings = [
        f"{frames} of {count} frames are unreliable: {why}." for why, frames in problems.most_common()
    ]
    if over := [step for step in run.steps if len(step.settings.force) > step.settings.lines]:
        most = max(over, key=lambda step: len(step.settings.force)).settings
        warnings.append(
            f"In {len(over)} frames the forced lines exceed the budget: {len(most.force)} for {most.lines}."
        )
    if run.is_still and (
        unused := [each.name for each in fields(Acquisition) if each.name in run.settings.given()]
    ):
        warnings.append(f"A single picture is scanned in full, so {', '.join(unused)} had no effect.")
    if count < (run.planned_frames or 0):
        warnings.append(f"Stopped after {count} of {run.planned_frames} frames.")
    return warnings


def summarise(run: Run) -> dict[str, Any]:
    """Errors are of the first trace. An unreliable run has no rate or averages, and a live one no error."""
    trace, recording, lines, fps = run.trace(), run.recording, run.lines, run.fps
    entries, warnings = run.modality.summary(run)
    full_rate = fps and fps * run.modality.line_bytes(recording) * recording.line_count
    share = float(lines.mean()) if lines.size else 0.0
    return {
        "kind": run.modality.name,
        "live": run.is_live,
        "still": run.is_still,
        "frames": len(run.steps),
        "quantity": run.quantity.name,
        "unit": run.quantity.unit,
        "mae": trace.mae,
        "mae_all": trace.mae_all,
        "constant_mae": trace.constant_mae,
        "band": band_name(run.settings),
        "coverage": trace.coverage,
        "reliable_share": trace.reliable_share,
        "reliable": trace.mostly_reliable,
        **entries,
        "transmits": int(lines.sum()),
        "full_scan_transmits": lines.size,
        "transmit_share": share,
        "bytes_per_second": full_rate and full_rate * share,
        "full_scan_bytes_per_second": full_rate,
        "seconds_per_frame": float(np.mean([step.seconds for step in run.steps])) if run.steps else None,
        "corrections": run.corrections.as_json(),
        **run.remarks._asdict(),
        "warnings": _warnings(run) + warnings,
        "notes": list(recording.notes),
        "settings": exported_settings(run.settings),
        "retired_settings": run.retired_settings,
        "models": run.models,
    }


def headline(run: Run, summary: dict[str, Any]) -> str:
    """The run's `summary` in a sentence or two, for the terminal, the window and the figure."""
    if run.is_still and run.steps:
        return _still_headline(run)
    if not summary["reliable"]:
        return f"Not a reliable measurement: {summary['reliable_share']:.0%} of the scan's frames reliable."
    if summary["mae"] is None and not run.is_live:
        return "No reliable frame follows the calibration, so there is no error to report."
    return run.modality.outcome(summary)


def _still_headline(run: Run) -> str:
    if problem := run.steps[0].reference_problem:
        return f"Not a reliable measurement: {problem}."
    intervals = ", with 90% intervals" * run.quantity.is_length
    corrected = ", corrected by hand" * bool(run.corrections)
    return f"Full scan of one picture{intervals}{corrected}: {run.modality.reading(run, run.steps[0])}."


def frame_reading(run: Run, frame: int) -> str:
    """One frame's result in words."""
    step = run.steps[frame]
    problem = step.reference_problem if run.is_still else step.problem
    return f"Unreliable: {problem}" if problem else run.modality.reading(run, step)


def lines_used(run: Run) -> str:
    """How many lines the frames really took, which forced lines or an adaptive budget can change."""
    counts = [int(step.lines.sum()) for step in run.steps] or [run.settings.lines]
    partial = [count for count in counts if count < run.recording.line_count] or counts
    fewest, most = min(partial), max(partial)
    return f"{fewest} line{'s' * (most > 1)}" if fewest == most else f"{fewest} to {most} lines"
