"""The steps and settings of earlier run formats, brought to today's."""

import json
from dataclasses import fields
from typing import Any

from workbench.core.modality import Modality

_PROBLEMS = {
    "": "",
    "the frame shows no scan": "BLANK",
    "no parasternal long axis is in view": "NOT_LONG_AXIS",
    "colour Doppler covers the ventricle": "DOPPLER",
    "the track is lost": "LOST",
    "too few lines so far to place the calipers": "UNSEEN",
}
"""Formats 1 and 2 stored the message itself."""
_RENAMED = {"blur": "deviation", "reference_blur": "reference_deviation"}
_RETIRED = {"online_prior": True, "selection": "covariance"}


def migrate_steps(columns: dict[str, Any]) -> dict[str, Any]:
    """A list or array over frames for each field of a step."""
    problems = [_PROBLEMS[message] for message in columns["problem"]]
    # Every problem but one was found on the full frame.
    of_reference = ["" if problem == "UNSEEN" else problem for problem in problems]
    renamed = {_RENAMED.get(name, name): column for name, column in columns.items()}
    return renamed | {"problem": problems, "reference_problem": of_reference}


def migrate_settings(stored: dict[str, Any], modality: Modality) -> dict[str, Any]:
    """Formats 1 and 2 stored both modalities' settings. Only the run's own had any effect."""
    names = {each.name for each in fields(modality.settings_type)}
    own = {name: value for name, value in stored.items() if name in names}
    if changes := own.get("changes"):
        own["changes"] = {
            frame: {name: value for name, value in new.items() if name in names}
            for frame, new in json.loads(changes).items()
        }
    # A k-space run had the filter's own band, whichever was asked for.
    return own | {"band": "calibrated"} if modality.name == "kspace" else own


def retired_in(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in _RETIRED.items() if stored.get(name) == value}


def migrate_echo_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Up to format 3, the task read every sample."""
    left_out = {"online_prior", *retired_in(stored)}
    return {name: value for name, value in stored.items() if name not in left_out} | {"reading": "samples"}
