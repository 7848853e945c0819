"""The arms of a cohort: every combination of the values that its settings take."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import product
from typing import Any, NamedTuple

from workbench.api.settings import Settings
from workbench.core.errors import InputError
from workbench.core.policies import check_lines
from workbench.core.run_table import exported_settings
from workbench.echo.modality import ECHO
from workbench.echo.sector import LINES
from workbench.echo.settings import EchoSettings

USUAL = {"policy": ("tbig", "gig", "central", "random"), "lines": (1, 3, 5), "seed": (0,)}
"""The values of the settings that every cohort varies, where none is given."""
_COLUMNS = {"frames": "most_frames"}
"""Of settings whose own name a trial's result has."""


class Arm(NamedTuple):
    settings: EchoSettings
    place: dict[str, Any]
    """Its cells in the tables: the policy, the budget, the seed and each other setting that is swept."""


def parse_sweep(text: str) -> tuple[str, list[Any]]:
    """As "samples=1,4,16". Values that hold commas are parted by semicolons, as "task=lvid;lvid,ivs"."""
    name, _, listed = (part.strip() for part in text.partition("="))
    described = {each.name: each for each in fields(Settings)}.get(name.replace("-", "_"))
    if described is None or not listed:
        raise InputError(f"`sweep` takes a setting and its values, as samples=1,4,16, not {text!r}")
    values = [value.strip() for value in listed.split(";" if ";" in listed else ",")]
    is_text = "min" not in described.metadata and described.type is not bool
    return described.name, [_value(value, is_text, described.default is None) for value in values]


def _value(text: str, is_text: bool, optional: bool) -> Any:
    """What is no number stays as text, for the setting itself to refuse."""
    if optional and text.lower() == "none":
        return None
    try:
        return text if is_text else json.loads(text.lower())
    except ValueError:
        return text


def arms_of(given: Mapping[str, Any], sweeps: Sequence[tuple[str, Sequence[Any]]]) -> list[Arm]:
    """`given` are the keywords of `Settings.of` that all arms share. The first arm has each first value."""
    names = [name for name, _ in sweeps]
    if twice := [name for name in names if name in given or names.count(name) > 1]:
        raise InputError(f"{twice[0]} is given twice; list all its values in one place")
    axes = {name: [given[name]] if name in given else usual for name, usual in USUAL.items()} | dict(sweeps)
    labels = {name: _Labels() for name in axes}
    arms: list[Arm] = []
    for values in product(*axes.values()):
        settings = EchoSettings.accept(
            Settings.of(**{**given, **dict(zip(axes, values, strict=True))}), ECHO.title
        )
        settings.refuse_unused()
        check_lines(settings, LINES)
        full, shown = settings.as_text(), exported_settings(settings)
        place = {_COLUMNS.get(name, name): labels[name].of(full[name], shown[name]) for name in axes}
        if all(settings != arm.settings for arm in arms):
            arms.append(Arm(settings, place))
    return arms


class _Labels:
    """Tables leave out folders, so old/mine.py and new/mine.py need telling apart."""

    def __init__(self) -> None:
        self._labels: dict[Any, Any] = {}
        self._uses: Counter = Counter()

    def of(self, value: Any, shown: Any) -> Any:
        if value not in self._labels:
            self._uses[shown] += 1
            self._labels[value] = shown if self._uses[shown] == 1 else f"{shown} ({self._uses[shown]})"
        return self._labels[value]
