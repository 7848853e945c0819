"""What made a run: for the metadata of exports, and as a command that makes it again."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from workbench.core.run import Run
from workbench.core.settings import LIVE_FIELDS, Settings
from workbench.export.summary import exported_settings


def provenance(run: Run) -> str:
    """JSON with the unit, the scale, every setting and its changes, and each model's SHA-256."""
    settings = exported_settings(run.settings_until())
    changes: dict[int, dict[str, Any]] = {}
    for frame, new in run.settings_until().schedule.items():
        used = exported_settings(run.steps[frame].settings)
        changes[frame] = {name: used[name] for name in LIVE_FIELDS if name in new}
    about = {"unit": run.quantity.unit, "cm_per_pixel": run.recording.cm_per_pixel, "models": run.models}
    return json.dumps(about | {"settings": settings | {"changes": changes}})


def caption(run: Run) -> str:
    """The gist of `provenance`, to print on a picture."""
    settings = exported_settings(run.settings_until())
    changed = ", changed during the run" if settings["changes"] else ""
    models = "".join(f"; {role} model {digest[:8]}" for role, digest in run.models.items())
    return (
        f"Policy {settings['policy']}, {settings['lines']} lines, {settings['samples']} samples{changed}; "
        f"seed {settings['seed']}{models}"
    )


def flags(settings: Any, defaults: Any) -> list[str]:
    """The command-line flags for each field of a settings dataclass that differs from `defaults`."""
    words = []
    for name in (field.name for field in fields(settings)):
        if (value := getattr(settings, name)) != getattr(defaults, name):
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def command_line(run: Run, source: str = "INPUT", options: Sequence[str] = ()) -> str:
    """Repeats the run, with its live changes.

    `source` is its input or its saved folder, read with `options`.
    """
    settings = run.settings_until()
    cut_short = ["--frames", str(len(run.steps))] if 0 < len(run.steps) < run.planned_frames else []
    sampler = [] if settings.sampler == Settings.sampler else ["--sampler", settings.sampler]
    changed = flags(settings, Settings(sampler=settings.sampler))
    return shlex.join(["linewise", "run", source, "--out", "rerun", *options, *sampler, *changed, *cut_short])
