"""What several commands share: flags made from dataclasses, and printed tables."""

from collections.abc import Callable, Iterable
from dataclasses import Field, fields, is_dataclass
from functools import wraps
from inspect import Parameter, get_annotations, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.api.settings import PRESETS, Settings
from workbench.core.fields import default_of

INTERRUPTED = 130
Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT",
        help="An echo clip, an MRI scan, a saved run, a live scanner as module:name, or one of sample:echo, "
        "sample:cine and sample:scanner.",
        readable=False,
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output of an earlier run of this command.")
]
Split = Annotated[
    str | None, typer.Option(help="Which part of an EchoNet-LVH folder to use: train, val or test.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _flag(
    name: str, kind: Any, default: Any, panel: str, help: str, choices: Iterable[str] = (), **traits: Any
) -> Parameter:
    shown = bool(default) and str(default)
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=help,
        metavar="|".join(choices) or None,
        rich_help_panel=panel,
        show_default=shown,
    )
    kind = str if "text" in traits else kind
    # None marks a flag that was left out, which a preset may then fill.
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def _group_of(kind: type, described: Field) -> str | None:
    """The first line of the docstring of the group of settings that declares a field."""
    owner = next(each for each in kind.__mro__ if described.name in get_annotations(each))
    return (owner.__doc__ or "").partition("\n")[0].rstrip(".") if kind is Settings else None


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each of the command's dataclass parameters by a flag for each of its fields."""
    parameters = signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in parameters if is_dataclass(each.annotation)
    }
    flags: dict[str, list[Parameter]] = {}
    for name, kind in groups.items():
        described: tuple[Field, ...] = fields(kind)
        panel = name.replace("_", " ").capitalize()
        flags[name] = [
            _flag(each.name, each.type, default_of(each), _group_of(kind, each) or panel, **each.metadata)
            for each in described
        ]
        if kind is Settings:
            flags[name].append(
                _flag(
                    "preset",
                    str,
                    None,
                    panel,
                    "Start from our default settings or from the paper's.",
                    PRESETS,
                )
            )

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        for name, kind in groups.items():
            given = {
                flag.name: value for flag in flags[name] if (value := arguments.pop(flag.name)) is not None
            }
            arguments[name] = (Settings.of if kind is Settings else kind)(**given)
        command(**arguments)

    every = [each for each in parameters if each.name not in groups] + [
        flag for group in flags.values() for flag in group
    ]
    wrapper.__signature__ = signature(command).replace(parameters=every)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
    return wrapper


def _as_text(cell: str) -> str:
    """A file's name must neither end the cell nor steer the terminal."""
    return (cell if cell.isprintable() else repr(cell)[1:-1]).replace("|", r"\|")


def print_table(rows: Iterable[dict]) -> None:
    """In Markdown. A row is printed as soon as it is measured, and one with a new heading starts a table."""
    headings: list[str] = []
    for row in rows:
        if row.keys() - set(headings):
            if headings:
                typer.echo()
            headings = list(row)
            typer.echo(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
        cells = (
            f"{cell:.3g}" if isinstance(cell, float) else "-" if cell is None else str(cell)
            for cell in map(row.get, headings)
        )
        typer.echo(f"| {' | '.join(map(_as_text, cells))} |")
    typer.echo()
