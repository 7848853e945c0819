"""`linewise cohort`."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from workbench import InputError, Settings
from workbench.api.scanning import watched
from workbench.cli.options import INTERRUPTED, Split, print_table, with_settings
from workbench.echo.sector import LINES
from workbench.io.datasets import list_clips


def _numbers(text: str, name: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise InputError(f"{name} must be whole numbers with commas, not {text!r}")
    return list(dict.fromkeys(map(int, text.split(","))))


@with_settings
def cohort(
    folder: Annotated[
        Path, typer.Argument(help="A folder of echo clips, or of EchoNet-LVH.", readable=False)
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the tables and figures go.")],
    settings: Settings,
    policies: Annotated[
        str | None,
        typer.Option(
            help="With commas; the first is paired with the others.", show_default="tbig,gig,random"
        ),
    ] = None,
    budgets: Annotated[
        str | None, typer.Option(help="Lines a frame, with commas.", show_default="1,3,5")
    ] = None,
    seeds: Annotated[str | None, typer.Option(help="With commas.", show_default="0")] = None,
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
        int | None, typer.Option(min=1, help="Local processes; by default one a core.")
    ] = None,
) -> None:
    """Scan clips x policies x budgets x seeds. Run the same command again to resume it."""
    plain = Settings()
    policies = policies or ("tbig,gig,random" if settings.policy == plain.policy else str(settings.policy))
    lines = _numbers(
        budgets or ("1,3,5" if settings.lines == plain.lines else str(settings.lines)), "budgets"
    )
    if max(lines) > LINES:
        raise InputError(f"budgets must be from 1 to {LINES}, not {max(lines)}")
    design = product(
        dict.fromkeys(map(str.strip, policies.split(","))),
        lines,
        _numbers(seeds or str(settings.seed), "seeds"),
    )
    arms = [replace(settings, policy=policy, lines=budget, seed=seed) for policy, budget, seed in design]
    entries = list_clips(folder, split)
    from workbench.cohort.study import Cohort
    from workbench.cohort.trials import executor_for

    study = Cohort(entries, arms, out)
    if key:
        study.write_key(key)
    try:
        with executor_for(scheduler, workers, settings.device) as (executor, slots):
            for _ in watched(study.run(executor, slots), "Trials", len(study.tasks)):
                pass
    except KeyboardInterrupt:
        typer.echo("Stopped; the same command goes on from the finished trials.")
        raise typer.Exit(INTERRUPTED) from None
    summary, paired = study.report()
    if not (finished := len(study.trials())):
        raise InputError(f"{folder}: no trial succeeded; {study.failures[1]}")
    if not key:
        print_table({"clip": clip, "file": entry.name} for clip, entry in study.clips.items())
    for table in (summary, paired):
        print_table(table)
    for clip, error in sorted(study.failures.items()):
        typer.echo(f"Skipped clip {clip}, {error}", err=True)
    unmeasured = "" if summary else " No clip gave a reliable measurement."
    typer.echo(f"{finished} of {len(study.tasks)} trials are in {out}.{unmeasured}")
