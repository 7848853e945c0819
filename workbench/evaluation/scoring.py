"""Running the loop for its numbers alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from workbench.api.settings import Settings
from workbench.core.device import choose_device
from workbench.core.source import scan
from workbench.echo.full_scan import ClipReading
from workbench.echo.recording import Recording
from workbench.echo.reference import EchoReplay
from workbench.echo.settings import MEASURES, EchoSettings
from workbench.echo.step import EchoStep

Row = dict[str, str | float | None]
"""One line of a printed table."""


def steps_of(recording: Recording, settings: Settings) -> list[EchoStep]:
    return [step for step, _ in scan(recording, settings) if isinstance(step, EchoStep)]


def full_scan_steps(
    recording: Recording, settings: EchoSettings, readings: Iterable[ClipReading] | None = None
) -> list[EchoStep]:
    """The steps of a scan of every line, from the reference alone, which spares the loop's work."""
    own = recording.modality.accept(settings)
    assert isinstance(own, EchoSettings)
    replay = EchoReplay(recording, own, choose_device(own.device), readings)
    lines = np.ones(recording.line_count, bool)
    empty = EchoStep(settings=own, lines=lines, scores=lines, margin=np.zeros(len(MEASURES)))
    steps = [replay.join(frame, empty) for frame in range(recording.frame_count)[: own.frames]]
    return [replace(step, estimate=step.reference) for step in steps]


def absolute_errors(steps: Sequence[EchoStep]) -> np.ndarray:
    """(frames,) LVID errors against the full scan, reliable or not."""
    return np.array([abs(step.estimate[0] - step.reference[0]) for step in steps])


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
