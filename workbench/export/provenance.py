"""What made a run: for the metadata of exports, and as a command that makes it again."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from workbench.core.run import Run
from workbench.core.run_table import exported_settings
from workbench.core.settings import LoopSettings
from workbench.export.summary import lines_used


def provenance(run: Run) -> str:
    """JSON with the unit, the scale, every setting and its changes, and each model's SHA-256."""
    settings = exported_settings(run.settings_until())
    about = {"unit": run.quantity.unit, "cm_per_pixel": run.recording.cm_per_pixel, "models": run.models}
    about |= {"corrections": run.corrections.as_json()} if run.corrections else {}
    return json.dumps(about | {"settings": settings | {"changes": json.loads(settings["changes"] or "{}")}})


def caption(run: Run) -> str:
    """The gist of `provenance`, to print on a picture."""
    settings = exported_settings(run.settings_until())
    changed = ", changed during the run" if settings["changes"] else ""
    models = "".join(f"; {role} model {digest[:8]}" for role, digest in run.models.items())
    if run.is_still:
        return f"Full scan{models}"
    return (
        f"Policy {settings['policy']}, {lines_used(run)}, {settings['samples']} samples{changed}; "
        f"seed {settings['seed']}{models}"
    ) + f"; full scan {run.corrections.words()}" * bool(run.corrections)


def flags(values: Mapping[str, Any]) -> list[str]:
    """The command-line flags that give these values, by the names of their fields."""
    words = []
    for name, value in values.items():
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def settings_flags(settings: LoopSettings) -> list[str]:
    text = settings.as_text()
    return flags({name: text[name] for name in settings.given()})


def command_line(run: Run, source: str = "INPUT", options: Sequence[str] = ()) -> str:
    """Repeats the run, with its live changes.

    `source` is its input or its saved folder, read with `options`.
    """
    whole = len(run.steps) in (0, run.planned_frames)
    cut_short = [] if whole else ["--frames", str(len(run.steps))]
    given = settings_flags(run.settings_until())
    return shlex.join(["linewise", "run", source, "--out", "rerun", *options, *given, *cut_short])
