"""The ultrasound clips in a folder, each with a thumbnail, for the user to choose from."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy  # loads scipy.ndimage only when it is used
from PIL import Image

from workbench.core.errors import InputError
from workbench.io.arrays.numpy_files import is_cine
from workbench.io.dicom_files import is_index, study_of
from workbench.io.failures import named
from workbench.io.formats import pictures_in
from workbench.io.inputs import opened
from workbench.io.listing import inputs_under
from workbench.io.survey import Survey

THUMBNAIL_SIDE = 128
SURVEYED_FRAMES = 4


@dataclass(frozen=True, eq=False)
class StudyClip:
    path: Path
    thumbnail: np.ndarray
    """uint8 (rows, columns), at most `THUMBNAIL_SIDE` each way: the echoes without the screen around them."""
    frames: int


def is_study(path: Path) -> bool:
    """Whether `clips_in` can list this path."""
    return path.is_dir() or is_index(path)


def clips_in(folder: str | Path) -> list[StudyClip]:
    """Subfolders included, in natural order. MRI, strips, damaged files and other files are left out.

    A DICOMDIR stands for its folder.
    """
    with named(folder):
        candidates = list(inputs_under(study_of(Path(folder))))
    return [clip for path in candidates for clip in _previews(path)]


def _previews(path: Path) -> list[StudyClip]:
    with suppress(InputError, OSError):
        return [] if path.suffix.lower() == ".npz" and is_cine(path) else [_preview(path)]
    # Numbered pictures that make no clip may be stills.
    return [clip for picture in pictures_in(path) for clip in _previews(picture)] if path.is_dir() else []


def _preview(path: Path) -> StudyClip:
    with opened(path) as clip:
        survey = Survey(clip, SURVEYED_FRAMES)
    frame = survey.frames[len(survey.frames) // 2, 0]
    hull = survey.footprint.hull(frame.shape)
    echoes = (frame * hull)[scipy.ndimage.find_objects(hull.astype(np.uint8))[0]]
    size = np.array([echoes.shape[1] * clip.layout.aspect, echoes.shape[0]])
    width, height = np.rint(size * THUMBNAIL_SIDE / size.max()).clip(1).astype(int).tolist()
    thumbnail = Image.fromarray(echoes).resize((width, height), Image.Resampling.BILINEAR)
    return StudyClip(path, np.asarray(thumbnail), clip.count)
