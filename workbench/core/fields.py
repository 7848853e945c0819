"""Dataclass fields that carry their help and limits, so that flags, forms and checks all follow one list."""

from dataclasses import field, fields
from numbers import Real
from typing import Any

from workbench.core.errors import InputError


def setting(default: Any, help: str, **limits: Any) -> Any:
    """`limits` are `min` and `max`, or `choices`."""
    return field(default=default, metadata={"help": help, **limits})


def check_limits(settings: Any) -> None:
    for described in fields(settings):
        name, limits = described.name, described.metadata
        value = getattr(settings, name)
        if value is None and described.default is None:
            continue
        if "choices" in limits and value not in limits["choices"]:
            raise InputError(f"{name} must be one of {', '.join(limits['choices'])}, not {value!r}")
        if "min" in limits and not (isinstance(value, Real) and limits["min"] <= value <= limits["max"]):
            raise InputError(f"{name} must be from {limits['min']} to {limits['max']}, not {value}")
