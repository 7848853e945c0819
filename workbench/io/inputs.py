"""Open any input: the content decides whether it is ultrasound or MRI, and which reader it goes to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.recording import Recording
from workbench.echo.sector import Sector
from workbench.io.array_clip import clip_from_array, may_be_polar
from workbench.io.arrays import ARRAY_FORMATS, load_array
from workbench.io.arrays.memory import load_memory
from workbench.io.arrays.stored import Stored
from workbench.io.clip import Clip
from workbench.io.convert import to_recording
from workbench.io.dicom_files import study_of
from workbench.io.failures import named
from workbench.io.formats import format_of
from workbench.io.hints import NO_HINTS, Ambiguous, Hints
from workbench.io.kspace.array import from_array, has_complex_values
from workbench.io.kspace.raw import to_scan
from workbench.io.listing import cine_at
from workbench.io.pictures import open_picture, open_pictures
from workbench.io.polar import USUAL_ANGLES, clip_from_polar_array, recording_from_polar_array
from workbench.mri.kspace import KSpace

__all__ = ["Ambiguous", "Hints", "open_input", "opened", "read", "read_kspace", "read_screen"]

ECHO_FORMATS = ("dicom", "series", "video", "tiff", "picture", "frames", "zea")
NOT_ECHO = "not ultrasound: it holds MRI, or an array that shows no sector"
NOT_MRI = "holds ultrasound or plain pictures, not MRI"
NO_FAN = "shows no fan; give the angles of polar frames (frames, depths, lines), or else the sector"

PathOrArray = str | PathLike[str] | ArrayLike
PendingScan = Callable[[int | None], KSpace]
"""Reconstructs this many frames: work that a caller who wants ultrasound is spared."""


def open_input(
    path: PathOrArray, limit: int | None = None, hints: Hints = NO_HINTS, sector: Sector | None = None
) -> Recording | KSpace:
    """The first `limit` frames of an ultrasound clip or an MRI scan. `sector` is as for `read`."""
    with named(_name_of(path)):
        _require_limit(limit)
        if hints.angles is not None and sector is None and not isinstance(path, str | PathLike):
            return recording_from_polar_array(load_memory(path), hints, limit)
        source = _open(path, replace(hints, kind="echo") if sector else hints)
        return to_recording(source, limit, sector, hints.panel) if isinstance(source, Clip) else source(limit)


def read(
    path: PathOrArray,
    limit: int | None = None,
    sector: Sector | None = None,
    *,
    angles: tuple[float, float] | None = None,
    depth_cm: tuple[float, float] | None = None,
    fps: float | None = None,
    cm_per_pixel: float | None = None,
    panel: int | None = None,
) -> Recording:
    """The first `limit` frames of an ultrasound clip; the sector is that of the whole clip.

    `path` may be an array of screens, (frames, rows, columns) with or without a last axis of colour. With
    `angles`, the sector's (left, right) edge in radians, it is (frames, depths, lines) and keeps that size;
    `depth_cm`, the (near, far) edge, then gives the scale. A single frame needs no first axis.

    `sector`, in pixels of the file, replaces the found one. What it covers beyond the scan is black.
    `fps` and `cm_per_pixel`, the height of a pixel, replace the file's own.
    `panel` picks one of several scans on the screen, counted from 1 in rows from the top left.
    """
    hints = Hints(
        kind="echo" if sector else None, angles=_listed(angles), depth_cm=_listed(depth_cm), panel=panel
    )
    if angles is not None:
        recording = open_input(path, limit, hints, sector)
        assert isinstance(recording, Recording)
        return recording.calibrated(cm_per_pixel, fps)
    with named(_name_of(path)):
        _require_limit(limit)
        is_file = isinstance(path, str | PathLike)
        clip = _open(path, hints if is_file else replace(hints, kind="echo"))
        if not isinstance(clip, Clip):
            raise InputError(NOT_ECHO)
        if not (is_file or sector) and may_be_polar(clip):
            raise InputError(NO_FAN)
        return to_recording(clip, limit, sector, panel).calibrated(cm_per_pixel, fps)


def read_kspace(path: PathOrArray, hints: Hints = NO_HINTS, limit: int | None = None) -> KSpace:
    """The first `limit` frames of an MRI scan. An array is taken for one unless it shows a sector."""
    with named(_name_of(path)):
        _require_limit(limit)
        source = _open(path, hints, may_ask_kind=False)
        if isinstance(source, Clip):
            raise InputError(NOT_MRI)
        return source(limit)


def read_screen(path: Path, hints: Hints = NO_HINTS, frame: int | None = None) -> np.ndarray:
    """uint8 (rows, columns, 3): a frame as the scanner showed it, by default the middle one.

    It may name the patient.
    """
    with opened(path, replace(hints, kind="echo")) as clip:
        return np.asarray(next(clip.frames([clip.count // 2 if frame is None else frame])).convert("RGB"))


def read_screens(path: Path, hints: Hints, count: int) -> Iterator[Image.Image]:
    """The first `count` frames as the scanner showed them, in colour. They may name the patient."""
    with opened(path, replace(hints, kind="echo")) as clip:
        yield from (frame.convert("RGB") for frame in clip.frames(range(count)))


@contextmanager
def opened(path: Path, hints: Hints = NO_HINTS) -> Iterator[Clip]:
    """The undecoded ultrasound clip; errors raised while it is in use are given the file's name."""
    with named(path):
        clip = _open(path, hints)
        if not isinstance(clip, Clip):
            raise InputError(NOT_ECHO)
        yield clip


def _require_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise InputError(f"the frame limit must be at least 1, not {limit}")


def _name_of(path: PathOrArray) -> Path | str:
    return Path(path) if isinstance(path, str | PathLike) else "the array"


def _listed(numbers: tuple[float, float] | None) -> str | None:
    """As `Hints` and the command line spell them."""
    return None if numbers is None else ",".join(map(str, np.ravel(numbers).tolist()))


def _open(path: PathOrArray, hints: Hints, may_ask_kind: bool = True) -> Clip | PendingScan:
    if not isinstance(path, str | PathLike):
        return _open_array(load_memory(path), hints, may_ask_kind)
    path = study_of(Path(path))
    format_name = format_of(path) if path.exists() or cine_at(path) is None else "series"
    if format_name == "study" or (format_name == "dicom" and hints.kind == "kspace"):
        from workbench.io.dicom_study import captures_hold_mri, only_clip_in

        if captures_hold_mri(path, hints, may_ask_kind):
            format_name = "mr"
        elif format_name == "study":
            path = only_clip_in(path)
            format_name = "series" if cine_at(path) else format_of(path)
    if format_name == "hdf5" and hints.variable is None:
        from workbench.io.arrays.hdf5 import layout_of

        format_name = layout_of(path) or format_name
    if format_name in ARRAY_FORMATS:
        return _open_array(load_array(path, format_name, hints.variable), hints, may_ask_kind)
    if hints.angles is not None and format_name != "zea":
        raise InputError("angles can be given only for an array of polar frames")
    if format_name in ECHO_FORMATS:
        if hints.kind == "kspace":
            raise InputError(NOT_MRI)
        return _open_clip(path, format_name, hints)
    if hints.kind == "echo":
        raise InputError(NOT_ECHO)
    return partial(_read_scan, path, format_name, hints)


def _open_array(stored: Stored, hints: Hints, may_ask_kind: bool) -> Clip | PendingScan:
    if hints.angles is not None:
        return clip_from_polar_array(stored, hints)
    scan = partial(from_array, stored, hints)
    says_mri = stored.is_mri or hints.domain or has_complex_values(stored)
    if hints.kind == "kspace" or (says_mri and hints.kind is None):
        return scan
    clip = clip_from_array(stored, hints)
    if clip and clip.layout.sector and hints.kind is None and may_ask_kind and may_be_polar(clip):
        raise Ambiguous.asking(
            "may hold polar frames; set `kind` to echo if a linear probe made them", "angles", USUAL_ANGLES
        )
    if clip and (clip.layout.sector or hints.kind == "echo"):
        return clip
    if hints.kind == "echo":
        values = stored.values
        raise InputError(f"the array, {values.dtype} of shape {values.shape}, is not a clip of real frames")
    # Screens are stored as bytes, and MR images seldom are.
    if may_ask_kind and clip and stored.values.dtype == np.uint8:
        raise Ambiguous.asking("shows no ultrasound sector, so it may be MRI", "kind", ("kspace", "echo"))
    return scan


def _open_clip(path: Path, format_name: str, hints: Hints) -> Clip:
    if format_name == "dicom":
        from workbench.io.dicom import open_dicom

        return open_dicom(path)
    if format_name == "series" and (cine := cine_at(path)):
        from workbench.io.dicom_series import open_cine

        return open_cine(cine)
    if format_name == "zea":
        from workbench.io.zea import open_zea

        return open_zea(path, hints)
    if format_name == "tiff":
        from workbench.io.tiff import open_tiff

        return open_tiff(path)
    if format_name == "picture":
        return open_picture(path)
    if format_name == "frames":
        return open_pictures(path)
    from workbench.io.video import open_video

    return open_video(path)


def _read_scan(path: Path, format_name: str, hints: Hints, limit: int | None) -> KSpace:
    if format_name == "ismrmrd":
        from workbench.io.kspace.mrd import read_ismrmrd

        return to_scan(read_ismrmrd(path), limit)
    if format_name == "fastmri":
        from workbench.io.kspace.fastmri import read_fastmri

        return to_scan(read_fastmri(path), limit)
    if format_name == "twix":
        from workbench.io.kspace.twix import read_twix

        return to_scan(read_twix(path), limit)
    if format_name == "bart":
        from workbench.io.kspace.bart import read_bart

        return read_bart(path, hints, limit)
    from workbench.io.kspace.dicom import read_mr_dicom

    return read_mr_dicom(path, limit)
