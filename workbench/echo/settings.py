"""The settings that only echo has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.fields import setting
from workbench.core.settings import LoopSettings
from workbench.core.text_forms import Points, code_form, is_users_code, points_form

MEASURES = ("lvid", "ivs", "lvpw")
SAMPLERS: dict[str, dict[str, Any]] = {
    "fast": {"steps": 2, "prior": "plax-prior"},
    "dps": {"steps": 50, "prior": "plax-dps"},
}
"""What each sampler takes for the settings that are left out."""
_OWN_SAMPLER = {"steps": 2, "prior": None}


@dataclass(frozen=True, kw_only=True)
class Spacing:
    """How tbig and gig turn scores into lines."""

    selection: str = setting(
        "window",
        "How tbig and gig space their lines: by a wide window around each, or by the paper's narrow window.",
        choices=("window", "paper"),
    )
    spread: float | None = setting(
        None,
        "The reach of the wide window, in lines; by default the best found.",
        min=0.5,
        max=1000,
    )
    saliency: str = setting(
        "eq2",
        "The paper's Eq. 2, or the squared mean gradient of its authors' code.",
        choices=("eq2", "mean-gradient"),
    )
    information: str = setting(
        "variance", "What gig scores: variance, or the samples' entropy.", choices=("variance", "entropy")
    )


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """What draws the posterior samples."""

    sampler: Any = setting(
        "fast",
        "The posterior sampler: fast, which is ours; dps, the paper's; or your own module:function.",
        text=code_form(SAMPLERS, "sample"),
    )
    steps: int = setting(
        None, "Diffusion steps a frame; by default 2, or 50 for dps.", min=1, max=500, live=True
    )
    prior: str = setting(
        None, "A shipped diffusion model's name or a model file; for dps, also a zea preset's folder or name."
    )
    omega: float = setting(1.0, "The weight of dps's guidance.", min=0.0, max=100.0)
    reading: str = setting(
        "mean",
        "What the task reads: the fast sampler's posterior mean, or each sample as in the paper. With "
        "another sampler, your own task or a band of the samples, it always reads each sample.",
        choices=("mean", "samples"),
    )


@dataclass(frozen=True, kw_only=True)
class Measuring:
    """What is measured."""

    task: str | Callable[..., Any] = setting(
        "lvid",
        "What to measure: lvid, ivs, lvpw or several with commas; calipers; a landmark model's file, folder "
        "or name; or your own module:function.",
        text=code_form(),
    )
    target: str | None = setting(
        None, "For a model or calipers as the task: which of lvid, ivs and lvpw the lines are chosen for."
    )
    calipers: Points | None = setting(
        None,
        'For the calipers task: two or four points in pixels of the input, as "row,column row,column".',
        text=points_form((2, 4), "two or four points"),
    )
    caliper_frame: int = setting(0, "The frame that the calipers were placed on.", min=0, max=10**7)


def _names_measures(text: Any) -> bool:
    return isinstance(text, str) and set(text.split(",")) <= set(MEASURES)


@dataclass(frozen=True, kw_only=True)
class EchoSettings(Spacing, Measuring, Sampling, LoopSettings):
    def __post_init__(self) -> None:
        for name, value in self._sampler_defaults().items():
            given = getattr(self, name)
            object.__setattr__(
                self, name, value if given is None else str(given) if name == "prior" else given
            )
        super().__post_init__()
        if (self.task == "calipers") != (self.calipers is not None):
            raise InputError("the calipers task and caliper points must be given together")
        if self.target is not None and not _names_measures(self.target):
            raise InputError(
                f"target must be some of {', '.join(MEASURES)}, with commas, not {self.target!r}"
            )

    def _sampler_defaults(self) -> dict[str, Any]:
        return SAMPLERS.get(self.sampler, _OWN_SAMPLER) if isinstance(self.sampler, str) else _OWN_SAMPLER

    def given(self) -> dict[str, Any]:
        usual = self._sampler_defaults().items()
        return {name: value for name, value in super().given().items() if (name, value) not in usual}

    def refuse_unused(self) -> None:
        """Raise for a setting that the others leave without effect. Stored runs may hold such settings."""
        given = self.given()
        for name, applies, where in (
            ("omega", self.sampler == "dps", "the dps sampler"),
            ("prior", not is_users_code(self.sampler), "the fast and dps samplers"),
            ("calibration_frames", self.sampler != "dps", "the fast sampler or your own"),
            ("spread", self.selection != "paper", "the window selection"),
            ("caliper_frame", self.calipers is not None, "the calipers task"),
            ("target", not self.has_own_task, "a landmark model or calipers as the task"),
        ):
            if name in given and not applies:
                raise InputError(f"`{name}` applies only to {where}")

    def is_full(self, frame: int, scanned: int) -> bool:
        return super().is_full(frame, scanned) or (self.calipers is not None and frame == self.caliper_frame)

    @property
    def has_own_task(self) -> bool:
        return is_users_code(self.task)

    @property
    def reads_mean(self) -> bool:
        return (self.reading, self.sampler, self.band) == (
            "mean",
            "fast",
            "calibrated",
        ) and not self.has_own_task

    @property
    def uses_shipped_landmarks(self) -> bool:
        return self.task == "calipers" or _names_measures(self.task)

    @property
    def targets(self) -> tuple[int, ...]:
        names = self.target or (str(self.task) if _names_measures(self.task) else "lvid")
        return tuple(sorted({MEASURES.index(name) for name in names.split(",")}))

    @property
    def lowest_value(self) -> float:
        return -np.inf if self.has_own_task else 0.0
