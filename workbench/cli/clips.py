"""`linewise info` and `run`, and the commands on saved runs."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

import workbench
from sample_data.samples import open_with_scanner
from workbench import InputError, Run, Settings, describe, load_run, save_run, summarise
from workbench.api.corrections import corrections_from, labels_for
from workbench.api.opening import InputOptions
from workbench.api.remote_scan import can_scan_remotely, prepare_remote_scan
from workbench.api.scanning import complete
from workbench.api.second_process import bytes_sent, second_process
from workbench.cli.options import (
    INTERRUPTED,
    AsJson,
    Input,
    Overwrite,
    print_table,
    with_settings,
)
from workbench.core.signals import deferred_interrupt
from workbench.core.source import Source
from workbench.export.exports import EXPORTS
from workbench.export.files import no_working_space
from workbench.export.provenance import command_line
from workbench.export.run_comparison import comparison_row, export_comparison
from workbench.export.saved_run import CORRECTIONS, check_run_destination, is_saved_run
from workbench.export.summary import headline

_MOST_BYTES_COPIED = 2**27
"""To the second process. For a larger input, the second that is saved is not worth twice the memory."""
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


@contextmanager
def _loading_torch_beside(path: Path, settings: Settings) -> Iterator[bool]:
    """Has the second process load torch while this one reads the file. Says whether that was worthwhile."""
    is_worthwhile = "torch" not in sys.modules and path.exists() and can_scan_remotely(settings)
    if is_worthwhile:
        prepare_remote_scan(settings)
    try:
        yield is_worthwhile
    finally:
        second_process().end()


def _prepare_figure(result: Run) -> None:
    """Load what draws the saved run's figure, and fill the cache of the scan conversion."""
    import_module("workbench.export.figure")
    # The scan itself reports what is wrong with the settings.
    with suppress(InputError):
        result.modality.pictures(result.recording, result.settings).full(0)


def _scanned(result: Run, scanner: Source | None, remotely: bool) -> Exception | None:
    """Scan to the end, and return what cut the scan short, so that the finished frames are saved first."""
    try:
        if not remotely:
            second_process().end()
        elif find_spec("matplotlib"):
            # This process would otherwise sit idle until the scan ends.
            Thread(target=_prepare_figure, args=[result]).start()
        complete(result, source=scanner, remotely=remotely)
    except KeyboardInterrupt:
        return typer.Exit(INTERRUPTED)
    except OSError as error:
        return error if scanner else no_working_space(error)
    except Exception as error:
        # Frames from a scanner cannot be had again, and a user's code may fail at any frame.
        return error
    return None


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
    with _loading_torch_beside(path, settings) as is_loading:
        # A label is checked against the whole clip, even where only its start is scanned.
        recording, scanner = open_with_scanner(path, input_options, None if corrections else settings.frames)
        named = None if is_saved_run(path) else path
        labels = labels_for(corrections, recording, named) if corrections else []
        result: Run = Run(recording, settings)
        failure = _scanned(result, scanner, is_loading and bytes_sent(recording) <= _MOST_BYTES_COPIED)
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
        str | None,
        typer.Option(
            metavar="|".join(EXPORTS),
            help="The kind of export. By default it follows from the file's suffix.",
        ),
    ] = None,
    frame: Annotated[int | None, typer.Option(help="The frame that a figure shows.")] = None,
    exclude_beat: Annotated[
        list[int] | None,
        typer.Option(help="Leave this beat, counted from 1, out of the averages. Repeatable."),
    ] = None,
    label: Annotated[str | None, typer.Option(help="The report's label, instead of the saved one.")] = None,
    comment: Annotated[
        str | None, typer.Option(help="The report's comment, instead of the saved one.")
    ] = None,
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
