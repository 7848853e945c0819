"""Everything that decides a run. The command's flags, the window's form and saved runs all follow this."""

from dataclasses import dataclass, field, fields
from math import isfinite
from typing import Any

from workbench.echo.sector import LINES
from workbench.errors import InputError

POLICIES = ("tbig", "gig", "random", "equispaced", "fixed")
LIVE_FIELDS = ("lines", "samples", "steps", "policy")
"""The settings that may change between two frames of a run."""


def _setting(default: Any, help: str, **limits: Any) -> Any:
    return field(default=default, metadata={"help": help, **limits})


@dataclass(frozen=True)
class Settings:
    lines: int = _setting(5, f"Budget: how many of the {LINES} lines a frame may use.", min=1, max=LINES)
    samples: int = _setting(4, "Posterior samples a frame.", min=1, max=64)
    steps: int = _setting(2, "Diffusion steps a frame.", min=1, max=100)
    policy: str = _setting(
        "tbig",
        "How lines are chosen: tbig for the measurement, gig for the image, the others blindly.",
        choices=POLICIES,
    )
    selection: str = _setting(
        "window",
        "How tbig and gig space their lines: by the paper's greedy window, or by a lateral covariance.",
        choices=("window", "covariance"),
    )
    spread: float | None = _setting(
        None, "Reach of that window or covariance, in lines; by default the policy's best.", min=0.5, max=1000
    )
    sampler: str = _setting("fast", "The posterior sampler.", choices=("fast",))
    prior: str = _setting("plax-prior", "A shipped diffusion model's name, or a model file.")
    task: str = _setting("lvid", "What to measure: lvid, ivs, lvpw, calipers, or a landmark model's file.")
    calipers: str | None = _setting(
        None, 'For the calipers task: two or four points in pixels of the input, as "row,column row,column".'
    )
    caliper_frame: int = _setting(0, "The frame that the calipers were placed on.", min=0, max=10**7)
    frames: int | None = _setting(None, "Scan at most this many frames.", min=1, max=10**7)
    seed: int = _setting(0, "The same seed gives the same run.", min=0, max=2**31 - 1)
    device: str = _setting("auto", "auto, cpu, cuda, cuda:N or mps.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, limits = getattr(self, setting.name), setting.metadata
            if value is None and setting.default is None:
                continue
            if "choices" in limits and value not in limits["choices"]:
                raise InputError(
                    f"{setting.name} must be one of {', '.join(limits['choices'])}, not {value!r}"
                )
            if "min" in limits and not (isfinite(value) and limits["min"] <= value <= limits["max"]):
                raise InputError(
                    f"{setting.name} must be from {limits['min']} to {limits['max']}, not {value}"
                )
        if (self.task == "calipers") != (self.calipers is not None):
            raise InputError("the calipers task and caliper points must be given together")
