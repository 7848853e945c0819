"""`linewise info` and `run`, and the commands on saved runs."""

import json
from pathlib import Path
from typing import Annotated

import typer

import workbench
from sample_data.samples import open_with_scanner
from workbench import Run, Settings, describe, load_run, save_run, summarise
from workbench.api.corrections import corrections_from, labels_for
from workbench.api.opening import InputOptions
from workbench.api.scanning import complete
from workbench.cli.options import (
    INTERRUPTED,
    AsJson,
    Input,
    Overwrite,
    print_table,
    with_settings,
)
from workbench.core.signals import deferred_interrupt
from workbench.export.exports import EXPORTS
from workbench.export.files import no_working_space
from workbench.export.provenance import command_line
from workbench.export.run_comparison import comparison_row, export_comparison
from workbench.export.saved_run import CORRECTIONS, check_run_destination, is_saved_run
from workbench.export.summary import headline

SavedRun = Annotated[Path, typer.Argument(metavar="RUN", help="A saved run.", readable=False)]


@with_settings
def info(path: Input, input_options: InputOptions, as_json: AsJson = False) -> None:
    """Show an input's kind, size, rate, scale and sector, and what the reader assumed."""
    about = describe(open_with_scanner(path, input_options)[0])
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
    input_options: InputOptions,
    corrections: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV", help="A label table whose calipers replace the model's on the full scan."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Scan a clip, k-space or a live scanner, and save the trace, the lines, a summary and a figure."""
    check_run_destination(out, overwrite)
    # A label is checked against the whole clip, even where only its start is scanned.
    recording, scanner = open_with_scanner(path, input_options, None if corrections else settings.frames)
    labels = labels_for(corrections, recording, None if is_saved_run(path) else path) if corrections else []
    result: Run = Run(recording, settings)
    failure: Exception | None = None
    try:
        complete(result, source=scanner)
    except KeyboardInterrupt:
        failure = typer.Exit(INTERRUPTED)
    except OSError as error:
        failure = error if scanner else no_working_space(error)
    except Exception as error:
        # Frames from a scanner cannot be had again, and a user's code may fail at any frame.
        failure = error
    if result.steps:
        with deferred_interrupt():
            try:
                if labels:
                    result.correct(corrections_from(result, labels))
            finally:
                save_run(result, out, overwrite)
        summary = summarise(result)
        typer.echo("\n".join([headline(result, summary), *summary["warnings"], f"Saved in {out}"]))
    if failure:
        raise failure


def export(
    folder: SavedRun,
    path: Annotated[Path, typer.Argument(metavar="FILE", help="PNG, SVG, PDF, MP4, GIF, CSV or NPZ.")],
    what: Annotated[
        str | None, typer.Option(metavar="|".join(EXPORTS), help="By default the first that fits the suffix.")
    ] = None,
    frame: Annotated[int | None, typer.Option(help="The frame that a figure shows.")] = None,
    exclude_beat: Annotated[
        list[int] | None,
        typer.Option(help="Leave this beat, counted from 1, out of the averages. Repeatable."),
    ] = None,
    label: Annotated[str | None, typer.Option(help="The report's label, in place of the run's own.")] = None,
    comment: Annotated[str | None, typer.Option(help="The report's comment, likewise.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a saved run into a figure, a report, a movie, a table or arrays."""
    saved = load_run(folder)
    typed = {"label": label, "comment": comment}
    saved.remarks = saved.remarks._replace(**{name: text for name, text in typed.items() if text is not None})
    for number in exclude_beat or ():
        workbench.exclude_beat(saved, number)
    workbench.export_run(saved, path, what, frame=frame, overwrite=overwrite)


def command(folder: SavedRun) -> None:
    """Print the command that repeats a saved run."""
    saved = load_run(folder)
    typer.echo(
        command_line(
            saved, str(folder), ["--corrections", str(folder / CORRECTIONS)] * bool(saved.corrections)
        )
    )


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Saved runs.", readable=False)],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also plot them: PNG, SVG or PDF.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show the error, coverage, transmits and speed of saved runs."""
    runs = list(map(load_run, folders))
    if out:
        export_comparison(runs, out, overwrite)
    print_table(map(comparison_row, runs))
