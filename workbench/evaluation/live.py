"""Live scans of the public clips, through a scanner with its own number of lines and samples."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from workbench import LiveScan, Recording, Run, Settings
from workbench.core.trace import Trace
from workbench.evaluation.scoring import Row, full_scan_steps

SHAPE = (400, 128)
"""Samples and lines, as a research scanner might have."""


def live_run(recording: Recording, settings: Settings, shape: tuple[int, int] = SHAPE) -> Run:
    """A clip without a scale passes its pixels off as centimetres, so that both give the same numbers."""
    sector, scale = recording.sector, recording.unit_per_pixel
    depth = tuple(scale * radius for radius in sector.radii)
    scan = LiveScan(shape, angles=sector.angles, depth_cm=depth, **settings.given())
    for frame, pixels in enumerate(recording.frames[: settings.frames]):
        beams = np.asarray(Image.fromarray(pixels).resize(shape[::-1], Image.Resampling.BILINEAR))
        scan.tell(beams[:, scan.ask()], None if recording.times_s is None else recording.times_s[frame])
    return scan.run


def against_full_scan(clips: dict[str, Recording], settings: Settings) -> Iterator[Row]:
    """The error is over all frames whose full scan is sound, in % of its mean LVID there."""
    for name, recording in clips.items():
        steps, full = live_run(recording, settings).steps, full_scan_steps(recording, settings)
        joined = [
            replace(step, reference=whole.reference, reference_problem=whole.reference_problem)
            for step, whole in zip(steps, full, strict=True)
        ]
        trace = Trace.of(joined)
        error = trace.mae_all if Trace.of_full_scan(joined).mostly_reliable else None
        yield {
            "clip": name,
            "reliable share": trace.reliable_share,
            "error": error and 100 * error / trace.reference[trace.sound].mean(),
        }
