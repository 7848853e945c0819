"""The command line. Commands import torch when they run, so that help and errors come at once."""

import re
import sys

import typer

from workbench.cli import clips, cohort, evaluate, mask, train
from workbench.cli.options import INTERRUPTED
from workbench.core.errors import InputError
from workbench.core.signals import termination_as_interrupt
from workbench.core.start_up import tune_memory

app = typer.Typer(
    help="Which scan lines are worth acquiring? Research software, not a medical device.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(clips.info)
app.command()(clips.run)
app.command()(cohort.cohort)
app.command()(clips.export)
app.command()(clips.compare)
app.command()(clips.command)
app.command()(evaluate.bench)
app.add_typer(mask.app, name="mask")
app.add_typer(train.app, name="train")
app.add_typer(evaluate.app, name="evaluate")


def _with_flags(message: str) -> str:
    """An error names a setting in backticks, as Python spells it."""
    return re.sub(r"`([a-z_]+)`", lambda name: f"--{name[1].replace('_', '-')}", message)


def main() -> None:
    tune_memory()
    with termination_as_interrupt() as terminations:
        try:
            app(prog_name="linewise")
        except (InputError, OSError) as error:
            typer.echo(f"linewise: {_with_flags(str(error))}", err=True)
            sys.exit(2)
        except SystemExit as leaving:
            if leaving.code != INTERRUPTED:
                raise
            typer.echo("linewise: interrupted", err=True)
            # As shells report a process that a signal ended.
            sys.exit(128 + terminations[0] if terminations else INTERRUPTED)
