"""The command line. Commands import torch when they run, so that help and errors come at once."""

import sys

import typer

from workbench.cli import clips, cohort, evaluate, mask, train
from workbench.cli.options import INTERRUPTED
from workbench.core.errors import InputError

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


def main() -> None:
    try:
        app(prog_name="linewise")
    except (InputError, OSError) as error:
        typer.echo(f"linewise: {error}", err=True)
        sys.exit(2)
    except SystemExit as leaving:
        if leaving.code == INTERRUPTED:
            typer.echo("linewise: interrupted", err=True)
        raise
