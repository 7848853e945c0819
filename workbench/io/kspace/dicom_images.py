"""The single images of MR DICOM, with the tags that place them, in classic and enhanced files alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import DT, TM

NOT_MAGNITUDE = {"P", "PHASE", "PHASE MAP", "VELOCITY", "VELOCITY MAP", "R", "REAL", "I", "IMAGINARY"}
# GE leaves Image Type alone, and numbers magnitude, phase, real and imaginary images from 0 in this element.
GE_IMAGE_TYPE = (0x0043, 0x2F, "GEMS_PARM_01")


@dataclass(frozen=True, eq=False)
class MrImage:
    dataset: Dataset
    index: int
    """Among the file's frames."""

    @cached_property
    def _sources(self) -> list[Dataset]:
        own = self.dataset.get("PerFrameFunctionalGroupsSequence") or []
        groups = [
            *own[self.index : self.index + 1],
            *(self.dataset.get("SharedFunctionalGroupsSequence") or []),
        ]
        macros = [
            element.value[0] for group in groups for element in group if element.VR == "SQ" and element.value
        ]
        return [*macros, self.dataset]

    def get(self, *keywords: str, default: Any = None) -> Any:
        """The first of `keywords` that is set: for the frame, else for all frames, else for the file."""
        values = (item.get(keyword) for keyword in keywords for item in self._sources)
        return next((value for value in values if value not in (None, "")), default)

    def numbers(self, keyword: str, digits: int) -> tuple[float, ...]:
        return tuple(np.array(self.get(keyword, default=()), float, ndmin=1).round(digits).tolist())

    @cached_property
    def image_type(self) -> tuple[str, ...]:
        return tuple(np.atleast_1d(self.get("FrameType", "ImageType", default=())).tolist())

    @property
    def is_magnitude(self) -> bool:
        try:
            ge_type = self.dataset.get_private_item(*GE_IMAGE_TYPE).value
        except KeyError:
            ge_type = 0
        # With an implicit VR, the value may be left as its bytes.
        is_marked = any(ge_type) if isinstance(ge_type, bytes) else bool(ge_type)
        return not is_marked and NOT_MAGNITUDE.isdisjoint(
            (*self.image_type[2:], self.get("ComplexImageComponent"))
        )

    @property
    def contrast(self) -> tuple:
        """Tells a series' echoes and kinds of image apart. The first echo of the originals sorts first."""
        echo = self.numbers("EchoNumbers", 0), self.numbers("EffectiveEchoTime", 1)
        return "DERIVED" in self.image_type, echo, self.image_type

    @property
    def geometry(self) -> tuple:
        """The same for images that can be stacked."""
        size = self.dataset.Rows, self.dataset.Columns, self.numbers("PixelSpacing", 3)
        return self.get("PatientID"), size, self.numbers("ImageOrientationPatient", 2)

    @property
    def position_mm(self) -> float:
        """Along the slice's normal."""
        axes, corner = self.numbers("ImageOrientationPatient", 6), self.numbers("ImagePositionPatient", 3)
        if len(axes) == 6 and len(corner) == 3:
            return round(float(np.cross(axes[:3], axes[3:]) @ corner), 1)
        return round(float(self.get("SliceLocation", default=0)), 1)

    @cached_property
    def trigger_s(self) -> float:
        """Since the R wave; 0 if the file does not say."""
        return float(self.get("NominalCardiacTriggerDelayTime", "TriggerTime", default=0)) / 1000

    @cached_property
    def clock_s(self) -> float:
        """The time of day at which it was acquired; 0 if the file does not say."""
        try:
            stamp = self.get("FrameAcquisitionDateTime")
            time = DT(stamp) if stamp else TM(self.get("AcquisitionTime", default="00"))
        except ValueError:
            return 0.0
        return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6

    @cached_property
    def moment(self) -> tuple[float, ...]:
        """Its place in time by the standard's own tags: the temporal position, then the cardiac phase."""
        position = self.get("TemporalPositionIndex", "TemporalPositionIdentifier", default=0)
        return float(position), self.trigger_s, float(self.get("NominalPercentageOfCardiacPhase", default=0))

    @cached_property
    def number(self) -> tuple[int, int]:
        """Its place in the order of writing."""
        return int(self.get("InstanceNumber", default=0)), self.index

    @property
    def stored(self) -> np.ndarray:
        """(rows, columns, samples a pixel), as the file holds them."""
        dataset = self.dataset
        shape = (-1, dataset.Rows, dataset.Columns, dataset.get("SamplesPerPixel", 1))
        return dataset.pixel_array.reshape(shape)[self.index]

    def pixels(self) -> np.ndarray:
        """float32 (rows, columns)."""
        slope = float(self.get("RescaleSlope", default=1))
        intercept = float(self.get("RescaleIntercept", default=0))
        return self.stored.mean(axis=-1, dtype=np.float32) * slope + intercept
