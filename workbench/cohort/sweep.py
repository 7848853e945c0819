"""Error against one setting, with a curve for each policy: for one input, or from a cohort's folder."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.cohort.stepping import scan_without_images
from workbench.cohort.stored import FORMAT_VERSION, INDEX
from workbench.core.errors import InputError
from workbench.core.policies import check_lines
from workbench.core.run import Run
from workbench.core.run_table import exported_settings
from workbench.core.settings import LoopSettings
from workbench.export.saved_run import stored_index
from workbench.export.summary import summarise
from workbench.io.tables import read_table

AXIS_TITLES = {"lines": "Lines per frame", "samples": "Posterior samples", "steps": "Diffusion steps"}


class Point(NamedTuple):
    policy: str
    curve: str
    """The policy, and the value of any other setting that varies."""
    value: float
    error: float
    """NaN where no frame could be scored."""
    low: float = np.nan
    high: float = np.nan
    """The 95% interval over a cohort's patients."""


@dataclass(eq=False)
class Sweep:
    setting: str
    about: dict[str, Any]
    """The other settings and the models, as JSON values."""
    unit: str = ""
    points: list[Point] = field(default_factory=list)

    @property
    def axis_titles(self) -> tuple[str, str]:
        return AXIS_TITLES.get(self.setting, self.setting), f"Error ({self.unit})" if self.unit else "Error"

    @property
    def curves(self) -> dict[tuple[str, str], np.ndarray]:
        """By policy and name: the (4, points) values, errors, and lows and highs, in order of value."""
        rows = defaultdict(list)
        for point in list(self.points):
            rows[point[:2]].append(point[2:])
        return {key: np.transpose(sorted(curve)) for key, curve in rows.items()}


class InputSweep:
    """Scans the recording of `like` again and again, with its settings and its corrections."""

    def __init__(self, like: Run, setting: str, values: Sequence[Any], policies: Sequence[Any]) -> None:
        if like.is_live:
            raise InputError("a live scan has no full frames to measure an error against")
        if setting not in like.settings.as_dict():
            raise InputError(f"`{setting}` does not apply to {like.modality.title}")
        if not (values and policies):
            raise InputError("a sweep needs at least one value and one policy")
        self._like = like
        self.arms: list[LoopSettings] = [
            replace(like.settings, changes={}, policy=policy, **{setting: value})
            for value in dict.fromkeys(values)
            for policy in policies
        ]
        for settings in self.arms:
            check_lines(settings, like.recording.line_count)
        about = {"settings": exported_settings(self.arms[0]), "corrected": bool(like.corrections)}
        self.sweep = Sweep(setting, about)

    def scan(self) -> Iterator[Point]:
        """Each point joins `sweep` as it is finished. The error is over all frames with a sound reference."""
        like, sweep = self._like, self.sweep
        sweep.about["models"] = like.modality.model_hashes(like.settings)
        for settings in self.arms:
            run = scan_without_images(like.recording, settings)
            run.correct(like.corrections)
            error, sweep.unit = run.modality.score(run, summarise(run))
            policy, value = exported_settings(settings)["policy"], getattr(settings, sweep.setting)
            sweep.points.append(Point(policy, policy, value, np.nan if error is None else error))
            yield sweep.points[-1]


def is_cohort(path: Path) -> bool:
    return (path / INDEX).is_file()


def _is_number(text: str) -> bool:
    try:
        return type(json.loads(text)) in (int, float)
    except ValueError:
        return False


def cohort_sweep(folder: Path) -> Sweep:
    """From its summary, against the numerical setting that takes the most values."""
    with stored_index(folder, INDEX, "cohort", FORMAT_VERSION) as index:
        about = {name: index.get(name) for name in ("settings", "models")}
    if not (table := folder / "summary.csv").is_file():
        raise InputError(f"{folder}: no clip of this cohort gave a reliable measurement")
    rows = read_table(table, ("policy", "lines"))
    varied = {name: {row.text(name) for row in rows} for name in ("lines", *(about["settings"] or ()))}
    varied = {name: values for name, values in varied.items() if name == "lines" or len(values) > 1}
    numerical = [name for name, values in varied.items() if name != "frames" and all(map(_is_number, values))]
    setting = max(numerical, key=lambda name: len(varied[name]))
    others = [name for name, values in varied.items() if name not in (setting, "policy") and len(values) > 1]
    # Formats 1 and 2 have only the error over reliable frames.
    column = "error_all_percent" if rows[0].text("error_all_percent_mean") else "error_percent"
    points = []
    for row in rows:
        curve = ", ".join([row.text("policy"), *(f"{name} {row.text(name)}" for name in others)])
        cells = (f"{column}_{part}" for part in ("mean", "low", "high"))
        errors = (row.number(cell) if row.text(cell) else np.nan for cell in cells)
        points.append(Point(row.text("policy"), curve, row.number(setting), *errors))
    return Sweep(setting, about, "% of the reference", points)
