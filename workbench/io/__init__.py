"""Read an ultrasound file into a `Recording`. Each reader imports its library only when it is called."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.io.clip import Clip
from workbench.io.convert import to_recording
from workbench.recording import Recording

VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".webm", ".wmv")
DICOM_SUFFIXES = (".dcm", ".dicom")


def can_read(path: str | Path) -> bool:
    """Whether the file is DICOM or is named like a video. Decodes nothing, so `read` may still refuse it."""
    path = Path(path)
    try:
        return path.is_file() and (_is_dicom(path) or path.suffix.lower() in VIDEO_SUFFIXES + DICOM_SUFFIXES)
    except OSError:
        return False


def read(path: str | Path, limit: int | None = None) -> Recording:
    """The first `limit` frames of an ultrasound DICOM file or video; the sector is that of the whole clip."""
    path = Path(path)
    if limit is not None and limit < 1:
        raise InputError(f"{path}: the frame limit must be at least 1, not {limit}")
    with opened(path) as clip:
        return to_recording(clip, limit)


def read_screen(path: Path) -> np.ndarray:
    """uint8 (rows, columns, 3): the middle frame as the scanner showed it. It may name the patient."""
    with opened(path) as clip:
        return np.asarray(next(clip.frames([clip.count // 2])).convert("RGB"))


@contextmanager
def opened(path: Path) -> Iterator[Clip]:
    """The undecoded clip; errors raised while it is in use are given the file's name."""
    try:
        with warnings.catch_warnings():
            # Vendors' files break the standard in many harmless ways; what matters goes in the notes.
            warnings.filterwarnings("ignore", module="pydicom|PIL")
            yield _reader_for(path)(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def _reader_for(path: Path) -> Callable[[Path], Clip]:
    if not path.exists():
        raise InputError("no such file")
    if not path.is_file():
        raise InputError("is a folder, not a clip" if path.is_dir() else "is not a regular file")
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    if _is_dicom(path):
        from workbench.io.dicom import open_dicom

        return open_dicom
    if path.suffix.lower() in VIDEO_SUFFIXES:
        from workbench.io.video import open_video

        return open_video
    raise InputError("not a DICOM file or a video (AVI, MP4, MOV, GIF)")


def _is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
