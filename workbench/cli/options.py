"""Flags that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.settings import Settings

Input = Annotated[
    Path, typer.Argument(metavar="INPUT", help="An ultrasound DICOM file or video.", readable=False)
]
Scale = Annotated[
    float | None, typer.Option(help="The height of a pixel in cm, in place of the file's scale.")
]
Rate = Annotated[
    float | None, typer.Option(help="The acquisition's frames a second, in place of the file's.")
]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `settings` parameter by a flag for each field of `Settings`."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        settings = Settings(**{field.name: arguments.pop(field.name) for field in fields(Settings)})
        command(settings=settings, **arguments)

    flags = [
        Parameter(
            field.name,
            Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[
                field.type,
                typer.Option(
                    help=field.metadata["help"],
                    metavar="|".join(field.metadata.get("choices", ())) or None,
                    rich_help_panel="Settings",
                ),
            ],
        )
        for field in fields(Settings)
    ]
    own = [parameter for parameter in signature(command).parameters.values() if parameter.name != "settings"]
    wrapper.__signature__ = signature(command).replace(parameters=own + flags)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return wrapper
