"""How far a task model's reading of a full frame lies from the anatomy.

model_error.json holds the sizes by the model's SHA-256, so a saved run keeps those of the model that made it.
`linewise evaluate intervals` fits them on simulated patients.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.core.errors import InputError
from workbench.echo.bands import LEVEL
from workbench.echo.step import EchoRun

LENGTHS = ("lvidd", "lvids", "ivsd", "lvpwd")
FITTED = Path(__file__).with_name("model_error.json")
_VERSION = 1
_CLIPPED_MARGINS = 1.5
"""Errors are cut off here, so that a few gross ones do not decide the correlations."""


class ModelError(NamedTuple):
    """Of the logarithm of a measured length over the true one. Bias is included."""

    margins: list[float]
    """In the order of LENGTHS: the sizes that LEVEL of single beats' errors stay within."""
    correlation: list[list[float]]
    """A wall that is misplaced at end-diastole mostly stays so at end-systole, which spares the ratios."""
    repeating_share: float
    """The part of the variance that returns in every beat of a patient, and that no average removes."""
    still_margins: list[float]
    """In the order of MEASURES, for a single picture: at any phase, and with no earlier frame as a guide."""

    @classmethod
    def fit(cls, patients: list[np.ndarray], stills: np.ndarray) -> "ModelError":
        """By quantiles and moments about zero, from each patient's (beats, 4) errors and (stills, 3)."""
        margins, still_margins = (
            np.quantile(np.abs(errors, dtype=float), LEVEL, axis=0)
            for errors in (np.concatenate(patients), stills)
        )
        scaled = [(errors / margins).clip(-_CLIPPED_MARGINS, _CLIPPED_MARGINS) for errors in patients]
        pooled = np.concatenate(scaled, dtype=float)
        moments = pooled.T @ pooled / len(pooled)
        sizes = np.sqrt(np.diag(moments))
        within = [errors.var(axis=0, ddof=1) for errors in scaled if len(errors) > 1]
        passing = np.mean(within) / np.mean(sizes**2) if within else 0.0
        return cls(
            margins.round(4).tolist(),
            (moments / np.outer(sizes, sizes)).round(3).tolist(),
            round(max(1 - float(passing), 0.0), 3),
            still_margins.round(4).tolist(),
        )

    def shifts(self, beats: int = 1) -> np.ndarray:
        """(4, 4): independent ways for the mean of `beats` beats to be wrong, a row each, at LEVEL."""
        variances, directions = np.linalg.eigh(self.correlation)
        root = directions * np.sqrt(variances.clip(0)) @ directions.T
        return root * self.margins * np.sqrt(self.repeating_share + (1 - self.repeating_share) / beats)


def read_model_errors(path: Path) -> dict[str, ModelError]:
    """By the model's SHA-256."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] == _VERSION:
            return {digest: ModelError(**fitted) for digest, fitted in stored["models"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise InputError(f"{path}: not a file of model errors, version {_VERSION}")


def write_model_errors(path: Path, errors: dict[str, ModelError]) -> None:
    models = {digest: error._asdict() for digest, error in errors.items()}
    path.write_text(json.dumps({"version": _VERSION, "models": models}) + "\n")


@cache
def shipped_model_errors() -> dict[str, ModelError]:
    return read_model_errors(FITTED)


def model_error(digest: str | None) -> ModelError:
    """Of the model with this SHA-256. One that was never scored is given the largest error on file."""
    known = shipped_model_errors()
    return known.get(digest or "") or max(known.values(), key=lambda error: sum(error.margins))


def _scored_model(run: EchoRun) -> str | None:
    """Calipers that a user placed owe little of their error to the model that helps to track them."""
    digest = run.models.get("task")
    return digest if digest in shipped_model_errors() and not run.settings.calipers else None


def model_error_of(run: EchoRun) -> ModelError:
    return model_error(_scored_model(run))


def intervals_note(run: EchoRun) -> str:
    """What the intervals of the run's lengths cover."""
    few_lines = "" if run.steps and run.lines.all() else "the cost of scanning few lines and "
    note = f"The {LEVEL:.0%} intervals cover {few_lines}the model's own error on simulated hearts."
    borrowed = (
        "" if _scored_model(run) else " This task was never scored, so that error is a shipped model's."
    )
    return f"{note}{borrowed} On real hearts the error is larger."
