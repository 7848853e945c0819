"""One trial of a cohort: a clip scanned with one arm's settings."""

from typing import Any

import numpy as np

from workbench.cohort import origins
from workbench.core.run import Run
from workbench.core.source import scan
from workbench.core.stopping import stop_if_wanted
from workbench.core.trace import Trace
from workbench.echo.recording import Recording
from workbench.echo.settings import EchoSettings
from workbench.export.summary import summarise

Trial = dict[str, Any]
"""JSON values: a `row` of the tidy table, and a `trace`."""
_FROM_SUMMARY = (
    "frames",
    "unit",
    "mae",
    "constant_mae",
    "coverage",
    "reliable_share",
    "reliable",
    "transmits",
    "heart_rate_bpm",
    "seconds_per_frame",
)


class MethodChanged(Exception):
    """A result would be stored under the digest of code that did not make it."""


def _require(method: str, settings: EchoSettings) -> None:
    if origins.method(settings) != method:
        raise MethodChanged(
            "the code or a model changed while the cohort ran, or a worker has another version"
        )


def _percent(error: float | None, reference: np.ndarray) -> float | None:
    return None if error is None or not reference.any() else 100 * error / float(np.abs(reference).mean())


def run_trial(recording: Recording, settings: EchoSettings, method: str) -> Trial:
    """`method` is the digest that the cohort's own process has for the code and the models."""
    _require(method, settings)
    run: Run = Run(recording, settings)
    # The images are not kept, so a trial needs no disk.
    for step, _ in scan(recording, settings):
        run.steps.append(step)
        stop_if_wanted()
    _require(method, settings)
    summary, trace = summarise(run), run.trace()
    scored, sound = trace.reference[trace.scored], trace.reference[trace.sound]
    row = {key: summary[key] for key in _FROM_SUMMARY} | {
        "error_percent": _percent(trace.mae, scored),
        "constant_percent": _percent(trace.constant_mae, scored),
        "measurable": Trace.of_full_scan(run.steps).mostly_reliable,
        "mae_all": trace.mae_all,
        "error_all_percent": _percent(trace.mae_all, sound),
        "constant_all_percent": _percent(trace.constant_mae_all, sound),
    }
    curves = [*map(trace.trusted, (trace.estimate, trace.low, trace.high)), trace.reference]
    names = ("estimate", "low", "high", "reference")
    listed = (np.ma.masked_invalid(curve).tolist() for curve in curves)
    return {"row": row, "trace": dict(zip(names, listed, strict=True))}
