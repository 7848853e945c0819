"""`linewise cohort`."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

from workbench import InputError, Settings
from workbench.api.scanning import watched
from workbench.cli.options import INTERRUPTED, Overwrite, Split, print_table, with_settings
from workbench.cohort.design import USUAL, arms_of, parse_sweep
from workbench.core.signals import deferred_interrupt
from workbench.io.datasets import left_out, list_clips


def _values(name: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(help=help, show_default=",".join(map(str, USUAL[name])))


def _say(line: str) -> None:
    """A file's name must not steer the terminal."""
    typer.echo(line if line.isprintable() else repr(line)[1:-1], err=True)


@with_settings
def cohort(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(help="A folder of echo clips, or of EchoNet-LVH.", readable=False)
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the tables and figures go.")],
    settings: Settings,
    policies: Annotated[
        str | None,
        _values("policy", "The policies, separated by commas. The first is compared with the others."),
    ] = None,
    budgets: Annotated[
        str | None, _values("lines", "The numbers of lines per frame, separated by commas.")
    ] = None,
    seeds: Annotated[str | None, _values("seed", "The random seeds, separated by commas.")] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="SETTING=A,B", help="Vary any other setting, as samples=1,4,16. Repeatable."),
    ] = None,
    patients: Annotated[
        str | None,
        typer.Option(
            metavar="CSV|folders",
            help="Which clips share a patient: a table with the columns file and patient, or each subfolder.",
            show_default="by DICOM headers",
        ),
    ] = None,
    split: Split = None,
    key: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV", help="Save which file each clip's number stands for, instead of printing it."
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The number of local processes. The default is one per core.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Scan every clip with every policy, budget and seed. Run the same command again to resume."""
    # The flags themselves, since `settings` cannot tell one that was given its default from one left out.
    names = ("preset", *(each.name for each in fields(Settings)))
    given = {name: context.params[name] for name in names if context.params[name] is not None}
    listed = {"policy": policies, "lines": budgets, "seed": seeds}
    sweeps = [*(f"{name}={values}" for name, values in listed.items() if values), *(sweep or ())]
    arms = arms_of(given, list(map(parse_sweep, sweeps)))
    entries = list_clips(folder, split)
    from workbench.cohort.executors import executor_for
    from workbench.cohort.key import Key
    from workbench.cohort.patients import named_patients
    from workbench.cohort.study import Cohort

    saved_key = Key(key, out, overwrite) if key else None
    study = Cohort(entries, arms, out, named_patients(patients, entries), saved_key, overwrite)
    own = [Path(path).resolve() for path in (out, key, patients) if path]
    for other in left_out(folder, entries):
        if not any(map(other.path.resolve().is_relative_to, own)):
            _say(f"Left out {other.path}: {other.cause}")
    try:
        with executor_for(scheduler, workers, settings.device) as (executor, slots):
            for _ in watched(study.run(executor, slots), "Trials", len(study.jobs)):
                pass
    except KeyboardInterrupt:
        typer.echo("Stopped; run the same command again to continue from the finished trials.")
        raise typer.Exit(INTERRUPTED) from None

    failures = sorted(study.failures.items())
    fatal = None if study.finished else failures.pop()[1]
    for clip, error in failures:
        _say(f"Skipped clip {clip}, {error}")
    if fatal:
        raise InputError(f"{folder}: no trial succeeded, so nothing was written; {fatal}")
    with deferred_interrupt():
        report = study.report()
    for clip in report.unmeasurable:
        _say(
            f"Left out of the statistics: clip {clip}, {study.clips[clip].path}: its full scan is unreliable"
        )
    if not key:
        print_table({"clip": clip, "file": name} for clip, name in study.names.items())
    print_table(report.summary)
    print_table(report.paired)
    if report.earlier:
        typer.echo(f"The earlier tables and figures are kept in {report.earlier}.")
    unmeasured = "" if report.summary else " No clip gave a reliable measurement."
    typer.echo(f"{report.trials} of {len(study.jobs)} trials are in {out}.{unmeasured}")
