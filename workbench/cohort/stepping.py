"""A scan for its numbers alone, as cohorts and sweeps need."""

from itertools import islice

from workbench.core.modality import Scan
from workbench.core.run import Run
from workbench.core.settings import LoopSettings
from workbench.core.source import Source, scan
from workbench.core.stopping import stop_if_wanted


def scan_without_images(recording: Scan, settings: LoopSettings, source: Source | None = None) -> Run:
    """A run that has steps only, so it needs no disk."""
    run: Run = Run(recording, settings)
    for step, _ in islice(scan(recording, settings, source=source), run.planned_frames):
        run.steps.append(step)
        stop_if_wanted()
    return run
