"""What a user may say about a file that does not describe itself, and the error that asks for it."""

from dataclasses import dataclass

from workbench.core.errors import InputError
from workbench.core.fields import check_limits, setting

AXIS_NAMES = ("slice", "frame", "coil", "y", "x")
ASK_FOR_PANEL = 0


@dataclass(frozen=True)
class Hints:
    kind: str | None = setting(None, "Whether an array holds ultrasound or MRI.", choices=("echo", "kspace"))
    axes: str | None = setting(
        None, f"An array's axes in stored order, from {','.join(AXIS_NAMES)}; y is the phase-encoded axis."
    )
    domain: str | None = setting(
        None, "Whether an MRI array holds k-space or images.", choices=("kspace", "image")
    )
    variable: str | None = setting(None, "The array to read from a MAT, NPZ or HDF5 file.")
    angles: str | None = setting(
        None, "For polar frames: the sector's left and right edge in radians, separated by a comma."
    )
    depth_cm: str | None = setting(
        None, "For polar frames: the sector's near and far edge in cm, separated by a comma."
    )
    panel: int | None = setting(
        None,
        "Which of several scans on the screen to read, counted from 1 in rows from the top left; 0 asks.",
        min=ASK_FOR_PANEL,
        max=16,
    )
    half_shift: str | None = setting(
        None,
        "The axes along which an MRI array's image is rolled by half its field: both for "
        "fftshift(fft2(image)), none for a centred transform.",
        choices=("none", "both", "y", "x"),
    )

    def __post_init__(self) -> None:
        check_limits(self)
        if self.depth_cm is not None and self.angles is None:
            raise InputError("depth_cm describes polar frames, so it needs their angles too")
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

    def __reduce__(self) -> tuple[type, tuple, dict]:
        return Ambiguous, (str(self), self.hint, self.choices), vars(self)

    @classmethod
    def asking(cls, doubt: str, hint: str, choices: tuple[str, ...]) -> "Ambiguous":
        error = cls(f"{doubt}; choose with `{hint}` {' or '.join(choices[:6])}", hint, choices)
        # The choices may be names from inside the file.
        error.cause = doubt
        return error
