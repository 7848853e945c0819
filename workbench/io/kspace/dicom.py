"""MR DICOM: one file, a folder or a zip of them, with one image a file or enhanced multi-frame."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from pydicom import Dataset

from workbench.core.errors import InputError
from workbench.io.dicom_files import has_dicom_marker, is_dicom, read_dicom
from workbench.io.failures import damage_reported
from workbench.io.folders import files_under
from workbench.io.kspace.magnitude import from_magnitudes
from workbench.io.kspace.raw import require_signal
from workbench.io.limits import require_bytes
from workbench.mri.kspace import KSpace

NOT_MAGNITUDE = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}


@dataclass(frozen=True, eq=False)
class _Picture:
    dataset: Dataset
    index: int

    def get(self, keyword: str, default: Any = None) -> Any:
        """From the frame's own functional groups, else the shared ones, else the file's top level."""
        own = self.dataset.get("PerFrameFunctionalGroupsSequence") or []
        groups = [
            *own[self.index : self.index + 1],
            *(self.dataset.get("SharedFunctionalGroupsSequence") or []),
        ]
        macros = [
            element.value[0] for group in groups for element in group if element.VR == "SQ" and element.value
        ]
        values = (item.get(keyword) for item in (*macros, self.dataset))
        return next((value for value in values if value not in (None, "")), default)

    def numbers(self, keyword: str, digits: int) -> tuple[float, ...]:
        return tuple(np.array(self.get(keyword, ()), float, ndmin=1).round(digits).tolist())

    @property
    def geometry(self) -> tuple:
        """The same for pictures that can be stacked."""
        size = self.dataset.Rows, self.dataset.Columns, self.numbers("PixelSpacing", 3)
        return self.get("PatientID"), size, self.numbers("ImageOrientationPatient", 2)

    @property
    def position_mm(self) -> float:
        """Along the slice's normal."""
        axes, corner = self.numbers("ImageOrientationPatient", 6), self.numbers("ImagePositionPatient", 3)
        if len(axes) == 6 and len(corner) == 3:
            return round(float(np.cross(axes[:3], axes[3:]) @ corner), 1)
        return round(float(self.get("SliceLocation", 0)), 1)

    @property
    def time_ms(self) -> float:
        return float(self.get("TriggerTime", self.get("NominalCardiacTriggerDelayTime", 0)))

    def pixels(self) -> np.ndarray:
        frames = self.dataset.pixel_array.reshape(-1, self.dataset.Rows, self.dataset.Columns)
        slope, intercept = float(self.get("RescaleSlope", 1)), float(self.get("RescaleIntercept", 0))
        return frames[self.index].astype(np.float32) * slope + intercept


def read_mr_dicom(path: Path, limit: int | None) -> KSpace:
    with damage_reported("DICOM"):
        pictures = [picture for dataset in _datasets(path) for picture in _pictures(dataset)]
        if not pictures:
            raise InputError("holds no MR DICOM magnitude image; a zip of ultrasound must be unpacked first")
        slices = _main_stack(pictures)
        first = slices[0][0]
        require_bytes((len(slices), len(slices[0]), first.dataset.Rows, first.dataset.Columns), 8)
        images = np.array([[picture.pixels() for picture in cine[:limit]] for cine in slices])
        times_s = np.median([[picture.time_ms for picture in cine] for cine in slices], axis=0) / 1000
        spacing = first.numbers("PixelSpacing", 6)
        is_turned = first.get("InPlanePhaseEncodingDirection") == "ROW"
    require_signal(images)
    notes: tuple[str, ...] = ()
    if unused := len(pictures) - len(slices) * len(slices[0]):
        notes += (
            f"The largest stack is used; {unused} images of other series or of partial slices are not.",
        )
    if is_turned:
        images, spacing = images.swapaxes(-1, -2), spacing[::-1]
        notes += ("The images are transposed, so that rows are the phase-encoded axis.",)
    is_timed = len(times_s) > 1 and np.all(np.diff(times_s) > 0)
    scale = (spacing[0] / 10, spacing[1] / 10) if len(spacing) == 2 and min(spacing) > 0 else None
    return from_magnitudes(images, times_s - times_s[0] if is_timed else None, scale, notes, limit)


def _datasets(path: Path) -> Iterator[Dataset]:
    if path.is_dir() or is_dicom(path):
        for file in filter(is_dicom, files_under(path) if path.is_dir() else [path]):
            yield read_dicom(file, defer_size="16 KB")
        return
    with damage_reported("zip"), ZipFile(path) as archive:
        require_bytes((sum(member.file_size for member in archive.infolist()),), 1)
        contents = [archive.read(member) for member in archive.infolist()]
    yield from (read_dicom(BytesIO(data)) for data in contents if has_dicom_marker(data))


def _pictures(dataset: Dataset) -> list[_Picture]:
    if dataset.get("Modality") != "MR" or "Rows" not in dataset or dataset.get("SamplesPerPixel", 1) != 1:
        return []
    pictures = (_Picture(dataset, index) for index in range(int(dataset.get("NumberOfFrames") or 1)))
    return [
        picture
        for picture in pictures
        if NOT_MAGNITUDE.isdisjoint(picture.get("FrameType", picture.get("ImageType", ()))[2:])
    ]


def _main_stack(pictures: list[_Picture]) -> list[list[_Picture]]:
    """Slices in order of position, each its frames in order of time. Often each slice is its own series."""
    cines = defaultdict(list)
    for picture in pictures:
        cines[picture.geometry, int(picture.get("SeriesNumber", 0)), picture.position_mm].append(picture)
    sizes: Counter[tuple] = Counter()
    for (geometry, _, _), cine in cines.items():
        sizes[geometry, len(cine)] += len(cine)
    # A cine outranks a larger stack of stills.
    main = max(sizes, key=lambda key: (key[1] > 1, sizes[key]))
    # A slice that was scanned again replaces the earlier attempt.
    chosen = sorted((key for key in cines if (key[0], len(cines[key])) == main), key=lambda key: key[1])
    by_position = {key[2]: cines[key] for key in chosen}
    return [
        sorted(cine, key=lambda picture: (picture.time_ms, int(picture.get("InstanceNumber", 0))))
        for _, cine in sorted(by_position.items())
    ]
