"""The settings of the loop itself. Each modality adds its own; flags, forms and saved runs follow them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from workbench.core.errors import InputError
from workbench.core.fields import TextForm, as_text, check_limits, checked, default_of, setting
from workbench.core.policies import POLICIES
from workbench.core.text_forms import LINE_NUMBERS, code_form

MOST_LINES = 4096
Changes = dict[int, dict[str, Any]]
"""The settings that change at each frame."""


def _parse_changes(given: Any, name: str) -> Changes:
    try:
        mapping = json.loads(given or "{}") if isinstance(given, str) else given or {}
        changes = {int(str(frame)): dict(new.items()) for frame, new in mapping.items()}
    except (ValueError, AttributeError):
        changes = {-1: {}}
    if min(changes, default=0) < 0:
        raise InputError(f"""{name} must be like '{{"12": {{"lines": 9}}}}', not {given!r}""")
    return dict(sorted(changes.items()))


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """Line selection."""

    lines: int = setting(5, "The budget of lines to acquire per frame.", min=1, max=MOST_LINES, live=True)
    policy: str | Callable[..., Any] = setting(
        "tbig",
        "How lines are chosen. tbig reduces the uncertainty of the measurement, and gig that of the whole "
        "image. central, equispaced, variable_density, random and fixed ignore the data. You can also give "
        "your own function as module:name.",
        text=code_form(POLICIES),
        live=True,
    )
    force: tuple[int, ...] = setting(
        (),
        'Lines to acquire in every frame, as "10-20,45". They count toward the budget, and are all acquired '
        "even if they exceed it.",
        text=LINE_NUMBERS,
        live=True,
    )
    forbid: tuple[int, ...] = setting(
        (), "Lines never to acquire, in the same form.", text=LINE_NUMBERS, live=True
    )
    target_uncertainty: float | None = setting(
        None,
        "Acquire only as many lines as it takes to keep the band within this percentage of the estimate.",
        min=0.1,
        max=100.0,
        live=True,
    )
    calibration_frames: int = setting(
        0,
        "Scan this many frames in full first, for later beats to draw on. They should cover a beat.",
        min=0,
        max=200,
    )


@dataclass(frozen=True, kw_only=True)
class Uncertainty:
    """Uncertainty."""

    samples: int = setting(4, "The number of posterior samples per frame.", min=1, max=64, live=True)
    band: str = setting(
        "calibrated",
        "The uncertainty band: calibrated to 90%, or one standard deviation of the samples as in the paper.",
        choices=("calibrated", "samples"),
    )


@dataclass(frozen=True, kw_only=True)
class Execution:
    """Length, seed and device."""

    frames: int | None = setting(None, "Scan at most this many frames.", min=1, max=10**7)
    changes: Changes = setting(
        {},
        """Settings that change from a frame on, as JSON: '{"12": {"lines": 9}}'.""",
        text=TextForm(_parse_changes, lambda changes: json.dumps(changes) if changes else None),
    )
    seed: int = setting(0, "The same seed gives the same run.", min=0, max=2**31 - 1)
    device: str = setting("auto", "Where the networks run: auto, cpu, cuda, cuda:N or mps.")


@dataclass(frozen=True, kw_only=True)
class LoopSettings(Execution, Uncertainty, Acquisition):
    """Lines, points and changes may be given as the text of their flags, and are held as numbers."""

    def __post_init__(self) -> None:
        check_limits(self)
        if both := set(self.force) & set(self.forbid):
            raise InputError(f"line {min(both)} is both forced and forbidden")
        live = {each.name: each for each in fields(self) if each.metadata.get("live")}
        for frame, new in self.changes.items():
            if fixed := set(new) - set(live):
                raise InputError(f"changes may hold {', '.join(live)}, but not {min(fixed)}")
            self.changed_at(frame)
            new.update({name: checked(live[name], value) for name, value in new.items() if value is not None})

    @classmethod
    def accept(cls, settings: "LoopSettings", scan: str) -> Self:
        """`settings` as this class holds them. One that it lacks does not apply to a `scan` of this kind."""
        given = settings.given()
        if foreign := [name for name in given if name not in {each.name for each in fields(cls)}]:
            raise InputError(f"{foreign[0]} does not apply to {scan}")
        return settings if type(settings) is cls else cls(**given)

    def as_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def as_text(self, rewrite: Callable[[str, Any], Any] = lambda _, value: value) -> dict[str, Any]:
        """JSON values, in the forms that flags take. Each passes through `rewrite`, with its name."""
        described = {each.name: each for each in fields(self)}

        def written(values: dict[str, Any]) -> dict[str, Any]:
            return {name: rewrite(name, as_text(described[name], value)) for name, value in values.items()}

        changes = {frame: written(new) for frame, new in self.changes.items()}
        return written(self.as_dict() | {"changes": changes})

    def given(self) -> dict[str, Any]:
        """The settings that are not at their defaults."""
        defaults = {each.name: default_of(each) for each in fields(self)}
        return {name: value for name, value in self.as_dict().items() if value != defaults[name]}

    def live_values(self) -> dict[str, Any]:
        """The settings that may change between two frames."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.metadata.get("live")}

    def changed_at(self, frame: int) -> Self:
        """The settings of one frame, with the changes up to it applied."""
        due = [new for start, new in self.changes.items() if start <= frame]
        return replace(self, changes={}, **{name: value for new in due for name, value in new.items()})

    def is_full(self, frame: int, scanned: int) -> bool:
        """Whether a frame is acquired whole. `scanned` counts frames from the end of any title card."""
        return scanned < self.calibration_frames

    @property
    def targets(self) -> tuple[int, ...]:
        """Which of a step's values the lines are chosen for."""
        return (0,)

    @property
    def lowest_value(self) -> float:
        """Where the band is cut off: lengths and magnitudes end at zero."""
        return 0.0
