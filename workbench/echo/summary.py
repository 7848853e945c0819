"""What the summary of an echo run adds: the heart's rate and size, and warnings."""

from typing import Any

import numpy as np

from workbench.echo.beat_table import Quantities, beat_notes, beat_table
from workbench.echo.model_error import intervals_note
from workbench.echo.rhythm import rhythm_of
from workbench.echo.step import EchoRun
from workbench.echo.still import still_lengths


def _as_json(quantities: Quantities) -> dict[str, dict[str, Any]]:
    return {key: value._asdict() for key, value in quantities.items()}


def echo_summary(run: EchoRun) -> tuple[dict[str, Any], list[str]]:
    rhythm, still = rhythm_of(run), still_lengths(run)
    table, full_scan = beat_table(run, False, rhythm), beat_table(run, True, rhythm)
    lengths = run.quantity.is_length
    views = [step.view[1] for step in run.steps if not step.problem and not step.settings.calipers]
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
    return entries, rhythm.warnings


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
