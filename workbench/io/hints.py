"""What a user may say about a file that does not describe itself, and the error that asks for it."""

from dataclasses import dataclass, field, fields
from typing import Any

from workbench.errors import InputError

AXIS_NAMES = ("slice", "frame", "coil", "y", "x")


def _hint(help: str, **limits: Any) -> Any:
    return field(default=None, metadata={"help": help, **limits})


@dataclass(frozen=True)
class Hints:
    kind: str | None = _hint("Whether an array holds ultrasound or MRI.", choices=("echo", "kspace"))
    axes: str | None = _hint(
        f"An array's axes in stored order, from {','.join(AXIS_NAMES)}; y is the phase-encoded axis."
    )
    domain: str | None = _hint("Whether an MRI array holds k-space or images.", choices=("kspace", "image"))
    variable: str | None = _hint("The array to read from a MAT, NPZ or HDF5 file.")

    def __post_init__(self) -> None:
        for hint in fields(self):
            value, choices = getattr(self, hint.name), hint.metadata.get("choices")
            if value is not None and choices and value not in choices:
                raise InputError(f"{hint.name} must be one of {', '.join(choices)}, not {value!r}")
        names = self.axis_names
        if names and not ({"y", "x"} <= set(names) <= set(AXIS_NAMES) and len(set(names)) == len(names)):
            raise InputError(
                f"axes must name y, x and any of slice, frame and coil, once each, not {self.axes!r}"
            )

    @property
    def axis_names(self) -> tuple[str, ...]:
        return () if self.axes is None else tuple(name.strip().lower() for name in self.axes.split(","))


NO_HINTS = Hints()


class Ambiguous(InputError):
    """The file reads more than one way. Set the `Hints` field `hint` to one of `choices`, likeliest first."""

    def __init__(self, message: str, hint: str, choices: tuple[str, ...]) -> None:
        super().__init__(message)
        self.hint, self.choices = hint, choices

    def __reduce__(self) -> tuple[type, tuple]:
        return Ambiguous, (str(self), self.hint, self.choices)

    @classmethod
    def asking(cls, doubt: str, hint: str, choices: tuple[str, ...]) -> "Ambiguous":
        return cls(f"{doubt}; choose with --{hint} {' or '.join(choices[:6])}", hint, choices)
