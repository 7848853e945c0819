"""The samples that open with the workbench. No model was trained on them."""

from functools import cache

from sample_data.cine import simulate_cine
from sample_data.echo import simulate
from workbench.mri.kspace import KSpace
from workbench.recording import Recording

_SEED = 32


@cache
def echo_sample() -> Recording:
    """Four seconds of a simulated long-axis scan."""
    return simulate(_SEED, frames=120, fps=30).recording


@cache
def cine_sample() -> KSpace:
    """One beat of a simulated short-axis cine."""
    return simulate_cine(_SEED)
