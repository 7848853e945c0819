"""`linewise info` and `linewise run`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from workbench import Run, Settings, describe, read, save_run, summarise
from workbench.api import complete
from workbench.cli.options import Input, Rate, Scale, with_settings
from workbench.export.saved_run import check_destination
from workbench.export.summary import headline

_INTERRUPTED = 130


def info(path: Input, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show a clip's size, rate, scale and sector, and what the reader assumed."""
    about = describe(read(path))
    if as_json:
        typer.echo(json.dumps(about, indent=2))
        return
    notes = about.pop("notes")
    for key, value in [*about.items(), *(("note", note) for note in notes)]:
        typer.echo(f"{key}: {'unknown' if value is None else value}")


@with_settings
def run(
    path: Input,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to save the run in.")],
    settings: Settings,
    cm_per_pixel: Scale = None,
    fps: Rate = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a run already saved in DIR.")
    ] = False,
) -> None:
    """Scan a clip adaptively, and save the trace, the lines, a summary and a figure."""
    check_destination(out, overwrite)
    result = Run(read(path, settings.frames).calibrated(cm_per_pixel, fps), settings)
    with suppress(KeyboardInterrupt):
        complete(result)
    if result.steps:
        save_run(result, out, overwrite)
        summary = summarise(result)
        typer.echo("\n".join([headline(summary), *summary["warnings"], f"Saved in {out}"]))
    if len(result.steps) < result.planned_frames:
        raise typer.Exit(_INTERRUPTED)
