"""One trial of a cohort: a clip scanned with one arm's settings."""

import pickle
from io import BytesIO
from typing import Any

import numpy as np
import torch

from workbench.cohort import origins
from workbench.cohort.stepping import scan_without_images
from workbench.core.device import choose_device
from workbench.core.stopping import stop_if_wanted
from workbench.core.trace import Trace
from workbench.echo.full_scan import FullScan
from workbench.echo.recording import Recording
from workbench.echo.reference import EchoReplay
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
_OF_THE_LOOP = (
    "policy",
    "lines",
    "seed",
    "samples",
    "steps",
    "sampler",
    "prior",
    "selection",
    "force",
    "forbid",
)
"""Settings that the reference does not depend on. Any setting that is not listed is assumed to matter."""


class MethodChanged(Exception):
    """A result would be stored under the digest of code that did not make it."""


def _require(method: str, settings: EchoSettings) -> None:
    if origins.method(settings) != method:
        raise MethodChanged(
            "the code or a model changed while the cohort ran, or a worker has another version"
        )


def _percent(error: float | None, reference: np.ndarray) -> float | None:
    return None if error is None or not reference.any() else 100 * error / float(np.abs(reference).mean())


def reference_key(settings: EchoSettings) -> str | None:
    """The same for the trials of a clip that have the same reference; None where it cannot be shared."""
    own = {name: value for name, value in settings.as_text().items() if name not in _OF_THE_LOOP}
    return None if settings.has_own_task else repr(own)


def read_reference(recording: Recording, settings: EchoSettings, method: str) -> bytes:
    """The full scan's readings, pickled here because a process pool would open a file for each tensor."""
    _require(method, settings)
    readings = []
    for reading in FullScan(recording, settings, choose_device(settings.device)):
        readings.append(reading)
        stop_if_wanted()
    _require(method, settings)
    _TensorsAsArrays(pickled := BytesIO()).dump(readings)
    return pickled.getvalue()


class _TensorsAsArrays(pickle.Pickler):
    """torch takes a fifth of a millisecond to unpickle a tensor, and a clip's readings hold thousands."""

    def reducer_override(self, value: Any) -> Any:
        return (torch.from_numpy, (value.cpu().numpy(),)) if torch.is_tensor(value) else NotImplemented


def run_trial(
    recording: Recording, settings: EchoSettings, method: str, reference: bytes | None = None
) -> Trial:
    """`method` is the digest that the cohort's own process has for the code and the models.

    Without the `reference` from `read_reference`, the trial computes its own.
    """
    _require(method, settings)
    readings = pickle.loads(reference) if reference else None
    replay = EchoReplay(recording, settings, choose_device(settings.device), readings)
    run = scan_without_images(recording, settings, replay)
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
