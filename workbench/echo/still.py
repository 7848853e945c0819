"""The measurement of a single picture, which is read from the full scan."""

import numpy as np

from workbench.echo.beat_table import Quantities, Value
from workbench.echo.model_error import ModelError, model_error_of
from workbench.echo.settings import MEASURES
from workbench.echo.step import EchoRun


def still_quantities(lengths: np.ndarray, unit: str, error: ModelError) -> Quantities:
    """By their names in MEASURES, for (measures,) `lengths` that are NaN where the task gives none."""
    return {
        name: Value(length, length / factor, length * factor, unit)
        for name, length, factor in zip(
            MEASURES, lengths.tolist(), np.exp(error.still_margins).tolist(), strict=True
        )
        if np.isfinite(length)
    }


def still_lengths(run: EchoRun) -> Quantities:
    """Empty unless the run is a reliable still, of a task that measures lengths."""
    if not (run.is_still and run.steps and run.quantity.is_length) or run.steps[0].reference_problem:
        return {}
    return still_quantities(run.steps[0].reference, run.recording.unit, model_error_of(run))


def labelled_lengths(run: EchoRun) -> dict[str, Value]:
    """`still_lengths` by the names that are printed."""
    return {
        run.quantity.name if name == MEASURES[0] else name.upper(): value
        for name, value in still_lengths(run).items()
    }
