"""Running the loop for its numbers alone."""

from collections.abc import Iterable, Sequence

import numpy as np

from workbench.api.settings import Settings
from workbench.core.source import scan
from workbench.echo.recording import Recording
from workbench.echo.step import EchoStep

Row = dict[str, str | float | None]
"""One line of a printed table."""


def steps_of(recording: Recording, settings: Settings) -> list[EchoStep]:
    return [step for step, _ in scan(recording, settings) if isinstance(step, EchoStep)]


def absolute_errors(steps: Sequence[EchoStep]) -> np.ndarray:
    """(frames,) LVID errors against the full scan, reliable or not."""
    return np.array([abs(step.estimate[0] - step.reference[0]) for step in steps])


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
