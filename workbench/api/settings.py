"""Settings as a user gives them, before it is known which modality they are for."""

from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, Self

from workbench.core.errors import InputError
from workbench.echo.settings import EchoSettings
from workbench.mri.settings import KSpaceSettings

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"sampler": "dps", "selection": "paper", "information": "entropy", "band": "samples"},
}


@dataclass(frozen=True, kw_only=True)
class Settings(KSpaceSettings, EchoSettings):
    """A run keeps those of its own modality, and refuses any other that is not at its default."""

    @classmethod
    def of(cls, preset: str = "default", **given: Any) -> Self:
        """A preset, with `given` settings in place of its own."""
        if preset not in PRESETS:
            raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        names = [each.name for each in fields(cls)]
        if unknown := [name for name in given if name not in names]:
            guesses = "".join(f"; did you mean {name}?" for name in get_close_matches(unknown[0], names, 1))
            raise InputError(f"there is no setting {unknown[0]}{guesses}")
        return cls(**PRESETS[preset] | given)
