"""The steps and settings of run formats 1 and 2, brought to today's."""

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
"""Those formats stored the message itself."""
_RENAMED = {"blur": "deviation", "reference_blur": "reference_deviation"}


def migrate_steps(columns: dict[str, Any]) -> dict[str, Any]:
    """A list or array over frames for each field of a step."""
    problems = [_PROBLEMS[message] for message in columns["problem"]]
    # Every problem but one was found on the full frame.
    of_reference = ["" if problem == "UNSEEN" else problem for problem in problems]
    renamed = {_RENAMED.get(name, name): column for name, column in columns.items()}
    return renamed | {"problem": problems, "reference_problem": of_reference}


def migrate_settings(stored: dict[str, Any], modality: Modality) -> dict[str, Any]:
    """Those formats stored both modalities' settings. Only the run's own had any effect."""
    names = {each.name for each in fields(modality.settings_type)}
    own = {name: value for name, value in stored.items() if name in names}
    if changes := own.get("changes"):
        own["changes"] = {
            frame: {name: value for name, value in new.items() if name in names}
            for frame, new in json.loads(changes).items()
        }
    # A k-space run had the filter's own band, whichever was asked for.
    return own | {"band": "calibrated"} if modality.name == "kspace" else own
