"""The features that every interface is timed on."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench import Recording, Settings
from workbench.core.policies import POLICIES
from workbench.echo.caliper_points import MID_SECTOR, calipers_in_pixels

LOOP = "loop, a frame"
WARM_UP_FRAMES = 3
"""Libraries choose their kernels and fill their caches in these."""
LEARNING_STEPS = 10
EXPORTS = {"figure": ".png", "report": ".pdf", "movie": ".mp4", "trace": ".csv", "arrays": ".npz"}
_VARIANT_FRAMES = 20


def variants(recording: Recording, device: str, scale: int) -> dict[str, Settings]:
    """Each other policy, task and sampler, by name."""
    changes: dict[str, dict[str, Any]] = {
        f"policy {policy}": {"policy": policy} for policy in list(POLICIES)[1:]
    }
    changes |= {
        "three measures": {"task": "lvid,ivs,lvpw"},
        "calipers": {"task": "calipers", "calipers": calipers_in_pixels(MID_SECTOR, recording)},
        "calibration frames": {"calibration_frames": 8},
        "40 samples": {"samples": 40, "frames": 6},
        "dps": {"sampler": "dps", "frames": 3},
    }
    usual = {
        name: Settings(device=device, **{"frames": _VARIANT_FRAMES, **change})
        for name, change in changes.items()
    }
    return {name: replace(each, frames=scale * (each.frames or 0)) for name, each in usual.items()}


def steady(seconds: np.ndarray | list[float]) -> float:
    """The mean of each frame's `seconds`, after the warm-up."""
    return float(np.mean(seconds[min(WARM_UP_FRAMES, len(seconds) - 1) :]))
