"""Everything that decides a run. The command's flags, the window's form and saved runs all follow this."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from workbench.core.errors import InputError
from workbench.core.fields import check_limits, setting

MEASURES = ("lvid", "ivs", "lvpw")
POLICIES = ("tbig", "gig", "random", "equispaced", "fixed")
LIVE_FIELDS = ("lines", "samples", "steps", "policy", "force", "forbid", "target_uncertainty")
"""The settings that may change between two frames of a run."""
SAMPLERS: dict[str, dict[str, Any]] = {
    "fast": {"steps": 2, "prior": "plax-prior"},
    "dps": {"steps": 50, "prior": "plax-dps"},
}
"""What each sampler takes for the settings that are left out."""
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"sampler": "dps", "selection": "paper", "information": "entropy", "band": "samples"},
}
MOST_LINES = 4096


def is_import_path(name: str) -> bool:
    """Whether `name` is like "package.module:function" or "file.py:function"."""
    return re.fullmatch(r"(.+\.py|[\w.]{2,}):[A-Za-z_]\w*", name) is not None


def parse_lines(text: str) -> list[int]:
    """Text such as "10-20, 45" to line numbers; ranges include both ends."""
    spans = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part) for part in text.replace(",", " ").split()]
    ends = [(int(span[1]), int(span[2] or span[1])) for span in spans if span]
    if len(ends) < len(spans) or any(first > last for first, last in ends):
        raise InputError(f'lines to force or forbid must be numbers and ranges, as "10-20,45", not {text!r}')
    return sorted({line for first, last in ends for line in range(first, last + 1)})


def format_lines(lines: Iterable[int]) -> str:
    """The inverse of `parse_lines`."""
    runs = [
        [line for _, line in run] for _, run in groupby(enumerate(sorted(lines)), lambda at: at[1] - at[0])
    ]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


@dataclass(frozen=True)
class Settings:
    lines: int = setting(5, "Budget: how many lines a frame may use; echo has 256.", min=1, max=MOST_LINES)
    samples: int = setting(4, "Posterior samples a frame.", min=1, max=64)
    steps: int = setting(None, "Diffusion steps a frame; by default 2, or 50 for dps.", min=1, max=500)
    policy: str = setting(
        "tbig",
        "How lines are chosen: tbig for the measurement, gig for the image; random, equispaced or fixed "
        "blindly; or by your own module:function.",
    )
    selection: str = setting(
        "window",
        "How tbig and gig space their lines: by a wide window, a lateral covariance, or the paper's "
        "narrow window.",
        choices=("window", "covariance", "paper"),
    )
    spread: float | None = setting(
        None, "Reach of that window or covariance, in lines; by default the policy's best.", min=0.5, max=1000
    )
    sampler: str = setting(
        "fast", "The posterior sampler: ours, or the paper's guided one.", choices=tuple(SAMPLERS)
    )
    prior: str = setting(
        None, "A shipped diffusion model's name or a model file; for dps, also a zea preset's folder or name."
    )
    task: str = setting(
        "lvid",
        "What to measure: lvid, ivs, lvpw or several with commas; calipers; a landmark model's file, folder "
        "or name; or your own module:function.",
    )
    calipers: str | None = setting(
        None, 'For the calipers task: two or four points in pixels of the input, as "row,column row,column".'
    )
    caliper_frame: int = setting(0, "The frame that the calipers were placed on.", min=0, max=10**7)
    frames: int | None = setting(None, "Scan at most this many frames.", min=1, max=10**7)
    seed: int = setting(0, "The same seed gives the same run.", min=0, max=2**31 - 1)
    device: str = setting("auto", "auto, cpu, cuda, cuda:N or mps.")
    target: str | None = setting(
        None, "For a model or calipers as the task: which of lvid, ivs and lvpw the lines are chosen for."
    )
    saliency: str = setting(
        "eq2",
        "The paper's Eq. 2, or the squared mean gradient of its authors' code.",
        choices=("eq2", "mean-gradient"),
    )
    information: str = setting(
        "variance", "What gig scores: variance, or the samples' entropy.", choices=("variance", "entropy")
    )
    band: str = setting(
        "calibrated",
        "A calibrated 90% band, or one standard deviation of the samples as in the paper.",
        choices=("calibrated", "samples"),
    )
    omega: float = setting(1.0, "The weight of dps's guidance.", min=0.0, max=100.0)
    calibration_frames: int = setting(
        0, "Scan this many frames in full first, and learn the patient from them.", min=0, max=200
    )
    online_prior: bool = setting(False, "Learn the patient from the lines so far.")
    target_uncertainty: float | None = setting(
        None,
        "Use only as much of the budget as keeps the band within this % of the estimate.",
        min=0.1,
        max=100.0,
    )
    force: str = setting("", 'Lines to acquire in every frame, as "10-20,45". They count toward the budget.')
    forbid: str = setting("", "Lines never to acquire, in the same form.")
    changes: str | None = setting(
        None, """Settings that change from a frame on, as JSON: '{"12": {"lines": 9}}'."""
    )
    slice: int | None = setting(
        None, "For k-space: which slice; by default the middle one.", min=0, max=10**5
    )
    region: str | None = setting(
        None, 'For k-space: the box that lines are chosen for, by two corners as "row,column row,column".'
    )

    def __post_init__(self) -> None:
        for name, value in SAMPLERS.get(self.sampler, {}).items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)
        check_limits(self)
        if self.policy not in POLICIES and not is_import_path(self.policy):
            raise InputError(
                f"policy must be one of {', '.join(POLICIES)} or a module:function, not {self.policy!r}"
            )
        if (self.task == "calipers") != (self.calipers is not None):
            raise InputError("the calipers task and caliper points must be given together")
        if self.target is not None and not _names_measures(self.target):
            raise InputError(
                f"target must be some of {', '.join(MEASURES)}, with commas, not {self.target!r}"
            )
        if both := set(parse_lines(self.force)) & set(parse_lines(self.forbid)):
            raise InputError(f"line {min(both)} is both forced and forbidden")
        for frame in self.schedule:
            self.changed_at(frame)

    @classmethod
    def of(cls, preset: str = "default", **given: Any) -> "Settings":
        """A preset, with `given` settings in place of its own."""
        if preset not in PRESETS:
            raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        return cls(**PRESETS[preset] | given)

    def as_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def uses_shipped_landmarks(self) -> bool:
        return self.task == "calipers" or _names_measures(self.task)

    @property
    def targets(self) -> tuple[int, ...]:
        """Indices into MEASURES of what the lines are chosen for."""
        names = self.target or (self.task if _names_measures(self.task) else "lvid")
        return tuple(sorted({MEASURES.index(name) for name in names.split(",")}))

    @cached_property
    def schedule(self) -> dict[int, dict[str, Any]]:
        """`changes`, by frame."""
        try:
            schedule = {int(frame): dict(new) for frame, new in json.loads(self.changes or "{}").items()}
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"""changes must be like '{{"12": {{"lines": 9}}}}', not {self.changes!r}"""
            ) from error
        if fixed := {name for new in schedule.values() for name in new} - set(LIVE_FIELDS):
            raise InputError(f"changes may hold {', '.join(LIVE_FIELDS)}, but not {min(fixed)}")
        return schedule

    def changed_at(self, frame: int) -> "Settings":
        """The settings of one frame, with the changes up to it applied."""
        due = [new for start, new in sorted(self.schedule.items()) if start <= frame]
        return replace(self, changes=None, **{name: value for new in due for name, value in new.items()})


def _names_measures(text: str) -> bool:
    return set(text.split(",")) <= set(MEASURES)
