"""The samples that come with the workbench. No model was trained on them."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from workbench.api.opening import InputOptions, calibrated, open_recording
from workbench.echo.recording import Recording
from workbench.mri.kspace import KSpace

ECHO, CINE = Path("sample:echo"), Path("sample:cine")
"""These stand for the samples wherever an input's path is asked for."""
_SEED = 32


@cache
def echo_sample() -> Recording:
    """Four seconds of a simulated long-axis scan."""
    from sample_data.echo import simulate  # needs torch, which is slow to import

    return simulate(_SEED, frames=120, fps=30).recording


@cache
def cine_sample() -> KSpace:
    """One beat of a simulated short-axis cine."""
    from sample_data.cine import simulate_cine

    return simulate_cine(_SEED)


SAMPLES: dict[Path, Callable[[], Recording | KSpace]] = {ECHO: echo_sample, CINE: cine_sample}


def open_file_or_sample(path: Path, options: InputOptions, limit: int | None = None) -> Recording | KSpace:
    return calibrated(SAMPLES[path](), options) if path in SAMPLES else open_recording(path, options, limit)
