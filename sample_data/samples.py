"""The samples that come with the workbench. No model was trained on them."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from workbench.api.live import ScannerSource
from workbench.api.opening import InputOptions, calibrated, names_scanner, open_recording
from workbench.core.errors import InputError
from workbench.core.modality import Scan
from workbench.echo.recording import Recording
from workbench.mri.kspace import KSpace

ECHO, CINE, SCANNER = Path("sample:echo"), Path("sample:cine"), Path("sample:scanner")
"""These stand for the samples wherever an input's path is asked for."""
_SEED = 10072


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


SAMPLES: dict[Path, Callable[[], Scan]] = {ECHO: echo_sample, CINE: cine_sample}


def open_file_or_sample(path: Path, options: InputOptions, limit: int | None = None) -> Scan:
    return calibrated(SAMPLES[path](), options) if path in SAMPLES else open_recording(path, options, limit)


def open_with_scanner(
    path: Path, options: InputOptions, limit: int | None = None
) -> tuple[Scan, ScannerSource | None]:
    """Any input. A live scanner comes with a recording that has its geometry and no frames."""
    if path in SAMPLES or not names_scanner(path):
        return open_file_or_sample(path, options, limit), None
    if options != InputOptions():
        raise InputError(f"{path}: a scanner describes itself, and takes no options for reading files")
    scanner = ScannerSource("sample_data.scanner:SimulatedScanner" if path == SCANNER else str(path))
    return scanner.recording, scanner
