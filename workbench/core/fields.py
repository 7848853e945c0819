"""Dataclass fields that carry their help and limits, so that flags, forms and checks all follow one list."""

from collections.abc import Callable
from dataclasses import Field, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple, get_args

import numpy as np

from workbench.core.errors import InputError


class TextForm(NamedTuple):
    """How a structured setting is written in a flag, a form or a file."""

    parse: Callable[[Any, str], Any]
    """(the text or the value itself, the setting's name) to the value, or else an InputError."""
    format: Callable[[Any], Any]


def setting(default: Any, help: str, **traits: Any) -> Any:
    """`traits` are `min` and `max`, `choices`, a `text` form, and `live` for what may change in a run."""
    metadata = {"help": help, **traits}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def default_of(described: Field) -> Any:
    return described.default_factory() if callable(described.default_factory) else described.default


def check_limits(settings: Any) -> None:
    """Check each field of a frozen dataclass, and replace text and NumPy scalars by plain values."""
    for described in fields(settings):
        value = getattr(settings, described.name)
        if value is not None or described.default is not None:
            object.__setattr__(settings, described.name, checked(described, value))


def checked(described: Field, value: Any) -> Any:
    name, traits = described.name, described.metadata
    if "text" in traits:
        return traits["text"].parse(value, name)
    value = value.item() if isinstance(value, np.generic) else value
    kinds = get_args(described.type) or (described.type,)
    if "choices" in traits and value not in traits["choices"]:
        raise InputError(f"{name} must be one of {', '.join(traits['choices'])}, not {value!r}")
    if bool in kinds and not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")
    if "min" in traits:
        number, words = (Integral, "a whole number") if int in kinds else (Real, "a number")
        if isinstance(value, bool) or not isinstance(value, number):
            raise InputError(f"{name} must be {words}, not {value!r}")
        if not traits["min"] <= value <= traits["max"]:
            raise InputError(f"{name} must be from {traits['min']} to {traits['max']}, not {value}")
    return value


def as_text(described: Field, value: Any) -> Any:
    """A JSON value: numbers and booleans stay as they are."""
    form = described.metadata.get("text")
    return value if form is None or value is None else form.format(value)
