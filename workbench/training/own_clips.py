"""A user's own clips and labels, in the form of the simulated corpus."""

from collections.abc import Sequence

import numpy as np
import torch
from rich import print as show
from rich.markup import escape

from sample_data.echo.probe import BEAMS
from sample_data.echo.simulator import TISSUE_GRID
from workbench.core.errors import InputError
from workbench.core.filters import resize
from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS
from workbench.io.datasets import Entry

UNKNOWN_TISSUE = 255
_USUAL_DEPTH_CM = 15.0
"""Weighs the length losses of a clip that has no scale. No measurement is ever made with it."""
_FEWEST_FRAMES = 4


def corpus_item(recording: Recording, frames: Sequence[int], landmarks: np.ndarray) -> dict[str, np.ndarray]:
    images = resize(torch.from_numpy(recording.frames[list(frames)]).float(), (DEPTHS, BEAMS), "area")
    radii = np.array(recording.sector.radii)
    scale = recording.cm_per_pixel[0] if recording.cm_per_pixel else _USUAL_DEPTH_CM / np.ptp(radii)
    return {
        "frames": images.round().byte().numpy(),
        "landmarks": np.broadcast_to(landmarks, (len(frames), 4, 2)).astype(np.float32),
        "tissue": np.full((len(frames), *TISSUE_GRID), UNKNOWN_TISSUE, np.uint8),
        "mitral_opening": np.full(len(frames), np.nan, np.float32),
        "extent": np.array([radii * scale, recording.sector.angles], np.float32),
    }


def _stills(entry: Entry, recording: Recording, frames: int) -> list[dict[str, np.ndarray]]:
    return [
        corpus_item(recording, [label.frame] * frames, label.on_grid(recording)) for label in entry.labels
    ]


def _stretches(recording: Recording, frames: int) -> list[dict[str, np.ndarray]]:
    """A short clip is played back and forth to fill one."""
    count = recording.frame_count
    order = np.pad(np.arange(count), (0, max(0, frames - count)), "reflect")
    starts = range(0, len(order) - frames + 1, frames) if count >= _FEWEST_FRAMES else ()
    return [
        corpus_item(recording, order[start : start + frames].tolist(), np.full(2, np.nan)) for start in starts
    ]


def own_items(entries: Sequence[Entry], frames: int, labelled: bool) -> dict[str, np.ndarray]:
    """The fields of a `Corpus`: each labelled frame, or else every stretch of `frames` frames."""
    items = []
    for entry in (entry for entry in entries if entry.labels or entry.problem or not labelled):
        recording = None
        try:
            recording = entry.read()
            items += _stills(entry, recording, frames) if labelled else _stretches(recording, frames)
        except InputError as error:
            # The clip was read, so the fault is in a row of the user's table, which they can mend.
            if recording is not None and not entry.is_from_echonet:
                raise
            show(escape(f"Skipped {error}"))
    if not items:
        raise InputError("there are no usable " + ("labelled frames; give `labels`" if labelled else "clips"))
    return {name: np.stack([item[name] for item in items]) for name in items[0]}
