"""A cine that was exported as one DICOM file a frame.

A scanner also files all the stills of an examination as one series, so the series alone does not make a cine:
its frames must follow each other closely, by the clock where there is one and always by their looks.
"""

import filecmp
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.valuerep import DT, TM

from workbench.core.errors import InputError
from workbench.io.clip import NO_TIMES, Clip, spread
from workbench.io.dicom import open_dicom, steady_times
from workbench.io.dicom_files import is_dicom, may_be_ultrasound, read_header
from workbench.io.failures import damage_reported, named
from workbench.io.folders import entries_of

FEWEST_FRAMES = 3
"""A pair is more often end-diastole and end-systole than a clip."""
LONGEST_PAUSE_S = 2.0
"""Between frames of one cine, by a clock that may count whole seconds."""
SLOWEST_STEP_S = 0.2
"""No heart is filmed at under 5 frames a second, so a clock that says so timed the export."""
STEADY_SHARE = 0.05
"""How far a scanner's steps stray from their mean once rounded to milliseconds; an exporter's stray more."""
COMPARED_PAIRS = 5
THUMBNAIL = (24, 24)
"""So coarse that speckle averages out, and only the anatomy is compared."""
LARGEST_CHANGE = 1 / 3
"""Of a thumbnail's brightness between frames. Unrelated views differ by about all of it."""


class _Frame(NamedTuple):
    path: Path
    header: Dataset
    copies: list[Path]


@dataclass(frozen=True, eq=False)
class Cine:
    path: Path
    """folder/FIRST..LAST, after its files: no file's own name, since that opens a single frame."""
    files: tuple[Path, ...]
    """One for each frame, in order."""
    copies: frozenset[Path]
    times_s: np.ndarray | None
    notes: tuple[str, ...]


def cines_in(folder: Path) -> list[Cine]:
    """Those among the folder's own files."""
    states = tuple((path, path.stat().st_mtime_ns) for path in entries_of(folder) if path.exists())
    return _cines_among(states)


@lru_cache(maxsize=4)
def _cines_among(states: tuple[tuple[Path, int], ...]) -> list[Cine]:
    """Remembered until a file changes, since each of a folder's cines is opened through this."""
    frames = _single_frames([path for path, _ in states])
    runs = (run for series in _series(frames) for run in _runs(_in_order(series)))
    return [_cine(run) for run in runs if _is_continuous(run)]


def _cine(frames: list[_Frame]) -> Cine:
    files = tuple(frame.path for frame in frames)
    copies = frozenset(copy for frame in frames for copy in frame.copies)
    return Cine(files[0].with_name(f"{files[0].name}..{files[-1].name}"), files, copies, *_timing(frames))


def open_cine(cine: Cine) -> Clip:
    def frames(indices: Sequence[int]) -> Iterator[Image.Image]:
        return (_picture(cine.files[index]) for index in indices)

    return Clip(len(cine.files), frames, open_dicom(cine.files[0]).layout, cine.times_s, cine.notes)


def _picture(path: Path) -> Image.Image:
    with named(path.name):
        return next(open_dicom(path).frames([0]))


def _single_frames(paths: list[Path]) -> list[_Frame]:
    """Each once, however often it was exported. A damaged file is reported when it is opened itself."""
    frames, by_identity = [], defaultdict[tuple, list[_Frame]](list)
    for path in filter(Path.is_file, paths):
        with suppress(InputError), named(path), damage_reported("DICOM"):
            header = read_header(path) if is_dicom(path) else Dataset()
            is_frame = "Rows" in header and int(header.get("NumberOfFrames") or 1) == 1
            if not (is_frame and may_be_ultrasound(header)):
                continue
            # Anonymisers may give every file one identity, so the bytes decide.
            twins = by_identity[header.get("SOPInstanceUID"), header.get("InstanceNumber")]
            if twin := next((twin for twin in twins if filecmp.cmp(path, twin.path, shallow=False)), None):
                twin.copies.append(path)
            else:
                frames.append(_Frame(path, header, []))
                twins.append(frames[-1])
    return frames


def _series(frames: list[_Frame]) -> list[list[_Frame]]:
    """Converters that take one picture at a time give each a series of its own; those are pooled."""
    sizes = Counter(frame.header.get("SeriesInstanceUID") for frame in frames)
    groups = defaultdict(list)
    for frame in frames:
        header, series = frame.header, frame.header.get("SeriesInstanceUID")
        scales = [region.get("PhysicalDeltaY") for region in header.get("SequenceOfUltrasoundRegions") or []]
        image = header.Rows, header.get("Columns"), str(header.get("SliceLocation")), *scales
        groups[header.get("PatientID"), sizes[series] > 1 and series, image].append(frame)
    return list(groups.values())


def _in_order(frames: list[_Frame]) -> list[_Frame]:
    """By the first tag that tells all the frames apart, else by name."""
    for keyword in ("InstanceNumber", "TriggerTime", "AcquisitionDateTime", "AcquisitionTime", "ContentTime"):
        values = _values(frames, keyword)
        if values is not None and len(set(values)) == len(frames):
            return [frames[index] for index in values.argsort()]
    return frames


def _runs(frames: list[_Frame]) -> list[list[_Frame]]:
    """Split wherever a clock jumps."""
    is_break = np.zeros(len(frames) - 1, bool)
    for keyword in ("AcquisitionDateTime", "AcquisitionTime", "ContentTime"):
        if (clock_s := _values(frames, keyword)) is not None:
            is_break |= np.abs(np.diff(clock_s)) > LONGEST_PAUSE_S
            break
    return [frames[start:end] for start, end in pairwise([0, *np.flatnonzero(is_break) + 1, len(frames)])]


def _is_continuous(frames: list[_Frame]) -> bool:
    if len(frames) < FEWEST_FRAMES:
        return False
    changes = []
    for index in spread(len(frames) - 1, COMPARED_PAIRS):
        with suppress(InputError):
            before, after = (
                np.asarray(_picture(frame.path).convert("L").resize(THUMBNAIL, Image.Resampling.BOX), float)
                for frame in frames[index : index + 2]
            )
            changes.append(np.abs(after - before).sum() / max((after + before).sum() / 2, 1))
    return bool(changes) and bool(np.median(changes) < LARGEST_CHANGE)


def _timing(frames: list[_Frame]) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Seconds from the first frame, and notes."""
    for keyword, unit_s in (("TriggerTime", 1e-3), ("AcquisitionDateTime", 1), ("AcquisitionTime", 1)):
        if (values := _values(frames, keyword)) is not None and _is_filmed(values * unit_s):
            return (values - values[0]) * unit_s, ()
    # Counted by their numbers, so that a missing file leaves a gap in time.
    numbers = _values(frames, "InstanceNumber")
    if numbers is None or not (np.diff(numbers) > 0).all() or np.median(np.diff(numbers)) != 1:
        numbers = np.arange(len(frames))
    times_s, notes = steady_times(frames[0].header, numbers - numbers[0])
    if times_s is not None:
        return times_s, notes
    # The content time is often when the file was written.
    if (clock_s := _values(frames, "ContentTime")) is not None and _is_filmed(clock_s):
        steps_s = np.diff(clock_s) / np.diff(numbers)
        if np.abs(steps_s / steps_s.mean() - 1).max() < STEADY_SHARE:
            return clock_s - clock_s[0], ("Frame times are the files' content times.",)
    return None, (NO_TIMES,)


def _is_filmed(times_s: np.ndarray) -> bool:
    steps_s = np.diff(times_s)
    return bool((steps_s > 0).all() and np.median(steps_s) <= SLOWEST_STEP_S)


def _values(frames: list[_Frame], keyword: str) -> np.ndarray | None:
    """(frames,) numbers, with clocks in seconds; None unless every frame has a valid one."""
    try:
        return np.array([_number(frame.header[keyword].VR, frame.header[keyword].value) for frame in frames])
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def _number(representation: str, value: str) -> float:
    if representation not in ("DT", "TM"):
        return float(value)
    clock = DT(value) if representation == "DT" else TM(value)
    return 3600 * clock.hour + 60 * clock.minute + clock.second + clock.microsecond / 1e6
