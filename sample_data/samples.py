"""The sample that opens with the workbench."""

from functools import cache

from sample_data.echo import simulate
from workbench.recording import Recording

_SEED = 32


@cache
def echo_sample() -> Recording:
    """Four seconds of a simulated long-axis scan; no model was trained on it."""
    return simulate(_SEED, frames=120, fps=30).recording
