"""What the summary of an echo run adds: the heart's rate and size, and warnings."""

from typing import Any

import numpy as np

from workbench.core.step import LoopProblem
from workbench.core.trace import calibration_end
from workbench.echo.beat_table import Quantities, beat_notes, beat_table
from workbench.echo.model_error import intervals_note
from workbench.echo.rhythm import rhythm_of
from workbench.echo.step import EchoRun
from workbench.echo.still import still_lengths

_MOVED_WEIGHT = 0.15
"""Below this, a patient's earlier frames no longer predict the lines."""
_MOVED_FRAMES = 10
"""A shorter misfit may be one unusual beat."""


def probe_moved_at(run: EchoRun) -> int | None:
    """The first frame of a stretch in which the calibration frames stopped matching the lines."""
    first = calibration_end(run.steps)
    doubted = [
        int(step.patient_weight < _MOVED_WEIGHT and step.problem is not LoopProblem.BLANK)
        for step in run.steps[first:]
    ]
    if (
        not (run.settings.calibration_frames and run.settings.sampler == "fast")
        or len(doubted) < _MOVED_FRAMES
    ):
        return None
    starts = np.flatnonzero(np.convolve(doubted, np.ones(_MOVED_FRAMES, int), "valid") == _MOVED_FRAMES)
    return first + int(starts[0]) if len(starts) else None


def _as_json(quantities: Quantities) -> dict[str, dict[str, Any]]:
    return {key: value._asdict() for key, value in quantities.items()}


def echo_summary(run: EchoRun) -> tuple[dict[str, Any], list[str]]:
    rhythm, table, still = rhythm_of(run), beat_table(run), still_lengths(run)
    full_scan = beat_table(run, full_scan=True)
    lengths, warnings = run.quantity.is_length, list(rhythm.warnings)
    views = [step.view[1] for step in run.steps if not step.problem and not step.settings.calipers]
    if (moved := probe_moved_at(run)) is not None:
        warnings.append(
            f"From frame {moved} the calibration no longer fits, and was set aside: has the probe moved?"
        )
    entries = {
        "heart_rate_bpm": rhythm.heart_rate_bpm,
        "rate_rests_on_playback": bool(rhythm.heart_rate_bpm) and run.recording.timed_by_playback,
        "beat_average": _as_json(table.average),
        "full_scan_beat_average": _as_json(full_scan.average),
        "still_lengths": _as_json(still),
        "measurement_notes": [intervals_note(run)] if still else beat_notes(run, table, full_scan),
        "excluded_beats": sorted(run.excluded_beats),
        "mirrored": bool(np.mean(views) > 0.5) if views and lengths else None,
    }
    return entries, warnings


def echo_outcome(summary: dict[str, Any]) -> str:
    name, unit, mae = summary["quantity"], summary["unit"], summary["mae"]
    found = f"{name} measured live"
    if mae is not None:
        found = f"{name} within {mae:{'.2g' if unit == 'a.u.' else '.2f'}} {unit} of the full scan on average"
    proviso = ", if the video plays at true speed" * summary["rate_rests_on_playback"]
    rate = f" Heart rate {summary['heart_rate_bpm']:.0f} bpm{proviso}." if summary["heart_rate_bpm"] else ""
    return (
        f"{found}, from {summary['transmit_share']:.1%} of the lines; "
        f"{summary['reliable_share']:.0%} of the scan's frames reliable.{rate}"
    )
