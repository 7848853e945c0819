"""What the window calls each setting, in its forms and in its messages."""

import re

MAIN = {"lines": "Budget (lines)", "samples": "Samples", "steps": "Diffusion steps", "policy": "Policy"}
MORE = {
    "task": "Task",
    "sampler": "Sampler",
    "prior": "Prior",
    "selection": "Line spacing",
    "saliency": "Saliency",
    "information": "GIG scores",
    "band": "Band",
    "reading": "Task reads",
    "calibration_frames": "Calibration frames",
    "target_uncertainty": "Target band, % (0: off)",
    "force": "Force lines",
    "forbid": "Forbid lines",
    "slice": "Slice",
    "seed": "Seed",
}
READING = {
    "kind": "Kind",
    "panel": "Panel",
    "angles": "Angles",
    "depth_cm": "Depths (cm)",
    "axes": "Axes",
    "domain": "Domain",
    "half_shift": "Half shift",
    "variable": "Variable",
}
_CONTROLS = {
    **{name: label.partition(" (")[0] for name, label in (MAIN | MORE).items()},
    **{name: f"{label} under Read as…" for name, label in READING.items()},
    "cm_per_pixel": "Scale…",
    "fps": "Scale…",
    "sector": "Sector…",
    "size": "Grid size",
    "calibration": "Central lines",
    "rate": "Rate",
}


def with_labels(message: str) -> str:
    """The engine names a setting in backticks, as Python spells it."""
    return re.sub(r"`([a-z_]+)`", lambda name: _CONTROLS.get(name[1], name[1].replace("_", " ")), message)
