"""Open any input: the content decides whether it is ultrasound or MRI, and which reader it goes to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.io.arrays import ARRAY_FORMATS, load_array
from workbench.io.arrays.stored import Stored
from workbench.io.clip import Clip
from workbench.io.convert import to_recording
from workbench.io.failures import named
from workbench.io.formats import format_of
from workbench.io.hints import NO_HINTS, Ambiguous, Hints
from workbench.io.kspace.array import from_array
from workbench.io.kspace.raw import reconstruct
from workbench.mri.kspace import KSpace
from workbench.recording import Recording

__all__ = ["Ambiguous", "Hints", "open_input", "opened", "read", "read_kspace", "read_screen"]

ECHO_FORMATS = ("dicom", "video", "tiff", "frames", "zea")


def open_input(path: str | Path, limit: int | None = None, hints: Hints = NO_HINTS) -> Recording | KSpace:
    """The first `limit` frames of an ultrasound clip or an MRI scan."""
    path = Path(path)
    with named(path):
        _require_limit(limit)
        source = _open(path, limit, hints)
        return to_recording(source, limit) if isinstance(source, Clip) else source


def read(path: str | Path, limit: int | None = None) -> Recording:
    """The first `limit` frames of an ultrasound clip; the sector is that of the whole clip."""
    with opened(Path(path)) as clip:
        _require_limit(limit)
        return to_recording(clip, limit)


def read_kspace(path: str | Path, hints: Hints = NO_HINTS) -> KSpace:
    scan = open_input(path, hints=replace(hints, kind="kspace"))
    assert isinstance(scan, KSpace)
    return scan


def read_screen(path: Path, hints: Hints = NO_HINTS) -> np.ndarray:
    """uint8 (rows, columns, 3): the middle frame as the scanner showed it. It may name the patient."""
    with opened(path, hints) as clip:
        return np.asarray(next(clip.frames([clip.count // 2])).convert("RGB"))


@contextmanager
def opened(path: Path, hints: Hints = NO_HINTS) -> Iterator[Clip]:
    """The undecoded ultrasound clip; errors raised while it is in use are given the file's name."""
    with named(path):
        clip = _open(path, None, replace(hints, kind="echo"))
        assert isinstance(clip, Clip)
        yield clip


def _require_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise InputError(f"the frame limit must be at least 1, not {limit}")


def _open(path: Path, limit: int | None, hints: Hints) -> Clip | KSpace:
    format_name = format_of(path)
    if format_name == "hdf5" and hints.variable is None:
        from workbench.io.arrays.hdf5 import layout_of

        format_name = layout_of(path) or format_name
    if format_name in ARRAY_FORMATS:
        return _open_array(load_array(path, format_name, hints.variable), limit, hints)
    if format_name in ECHO_FORMATS:
        if hints.kind == "kspace":
            raise InputError("holds ultrasound or plain pictures, not MRI")
        return _open_clip(path, format_name)
    if hints.kind == "echo":
        raise InputError("not ultrasound: the format is one for MRI")
    return _open_scan(path, format_name, limit, hints)


def _open_array(stored: Stored, limit: int | None, hints: Hints) -> Clip | KSpace:
    return from_array(stored, hints, limit)


def _open_clip(path: Path, format_name: str) -> Clip:
    if format_name == "dicom":
        from workbench.io.dicom import open_dicom

        return open_dicom(path)
    from workbench.io.video import open_video

    return open_video(path)


def _open_scan(path: Path, format_name: str, limit: int | None, hints: Hints) -> KSpace:
    if format_name == "ismrmrd":
        from workbench.io.kspace.mrd import read_ismrmrd

        return reconstruct(read_ismrmrd(path), limit)
    if format_name == "fastmri":
        from workbench.io.kspace.fastmri import read_fastmri

        return reconstruct(read_fastmri(path), limit)
    if format_name == "twix":
        from workbench.io.kspace.twix import read_twix

        return reconstruct(read_twix(path), limit)
    if format_name == "bart":
        from workbench.io.kspace.bart import load_bart

        return from_array(load_bart(path, hints), hints, limit)
    from workbench.io.kspace.dicom import read_mr_dicom

    return read_mr_dicom(path, limit)
