"""Ultrasound DICOM, single-frame or multi-frame, through pydicom."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset

from workbench.core.errors import InputError
from workbench.io.clip import NO_TIMES, Clip
from workbench.io.dicom_files import may_be_ultrasound, read_dicom
from workbench.io.dicom_layout import layout_of
from workbench.io.dicom_pixels import open_pixels, painter
from workbench.io.failures import damage_reported
from workbench.io.limits import require_sides


def open_dicom(path: Path) -> Clip:
    with damage_reported("DICOM"):
        dataset = read_dicom(path, defer_size="1 KB")
        _require_ultrasound(dataset)
        require_sides(dataset.Rows, dataset.Columns)
        count, samples = open_pixels(path, dataset)
        layout = replace(layout_of(dataset), is_ultrasound=dataset.get("Modality") == "US")
        times_s, notes = _timing(dataset, count)
        if count != (dataset.get("NumberOfFrames") or 1):
            notes += (f"The header's frame count is missing or wrong; the file holds {count} frames.",)

    def frames(indices: Sequence[int]) -> Iterator[Image.Image]:
        with damage_reported("DICOM"):
            yield from map(painter(dataset), samples(indices))

    return Clip(count, frames, layout, times_s, notes)


def _require_ultrasound(dataset: Dataset) -> None:
    if not may_be_ultrasound(dataset):
        raise InputError(f"not ultrasound: its DICOM modality is {dataset.Modality!r}")
    if dataset.get("SOPClassUID") == pydicom.uid.EnhancedUSVolumeStorage:
        raise InputError("holds a 3D volume, not a 2D clip")
    if "PixelData" not in dataset:
        raise InputError("the DICOM file is truncated or holds no image")


def _timing(dataset: Dataset, count: int) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Seconds from the first frame. The recommended display rate is a playback speed, and is not used."""
    if count == 1:
        return None, ("The file holds a single frame.",)
    # Each entry is the time since the frame before, so the first says nothing.
    steps_ms = _numbers(dataset, "FrameTimeVector")[1:count]
    if len(steps_ms) == count - 1 and np.all(steps_ms > 0):
        return np.concatenate([[0.0], np.cumsum(steps_ms)]) / 1000, ()
    return steady_times(dataset, np.arange(count))


def steady_times(dataset: Dataset, indices: np.ndarray) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """The seconds of the frames with these indices at the header's constant rate, and notes."""
    frame_ms, rate = _numbers(dataset, "FrameTime"), _numbers(dataset, "CineRate")
    if len(frame_ms) == 1 and frame_ms[0] > 0:
        return indices * frame_ms[0] / 1000, ()
    if len(rate) == 1 and rate[0] > 0:
        return indices / rate[0], (
            "Frame times come from the cine rate, which is rounded to a whole number.",
        )
    return None, (NO_TIMES,)


def _numbers(dataset: Dataset, keyword: str) -> np.ndarray:
    """An absent, empty or garbled element gives NaN, which fails every comparison."""
    try:
        return np.array(dataset.get(keyword) or np.nan, dtype=float, ndmin=1)
    except ValueError:
        return np.array([np.nan])
