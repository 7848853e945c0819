"""The ISMRMRD XML header, which fastMRI files carry too.

Simulators leave out elements that the schema requires, so the ismrmrd package's strict parser is not used.
"""

from dataclasses import dataclass, replace
from xml.etree import ElementTree

import numpy as np

from workbench.io.kspace.raw import Raw
from workbench.io.kspace.readouts import refuse_trajectory

NON_CARTESIAN = ("radial", "goldenangle", "spiral")
# Anything smaller is a placeholder, or was written in metres.
SMALLEST_FIELD_MM = 5


@dataclass(frozen=True)
class Encoding:
    shape: tuple[int, int]
    """Encoded rows and columns; 0 where the header does not say."""
    field_mm: tuple[float, float]
    """The encoded field of view, in the same order."""
    kept_share: float
    """Of the readout's field of view, once oversampling is removed."""
    centre_line: int | None
    trajectory: str
    has_separate_reference: bool

    def applied_to(self, raw: Raw) -> Raw:
        rows, columns = raw.samples.shape[-2:]
        scale = self.field_mm[0] / rows / 10, self.field_mm[1] / columns / 10
        is_scaled = min(self.field_mm) >= SMALLEST_FIELD_MM and np.isfinite(scale).all()
        return replace(
            raw, columns=round(columns * self.kept_share), cm_per_pixel=scale if is_scaled else None
        )


def parse_encoding(xml: bytes | str) -> Encoding:
    """The first encoding space."""
    header = ElementTree.fromstring(xml)

    def text(path: str) -> str:
        steps = "/".join("{*}" + step for step in f"encoding/{path}".split("/"))
        return header.findtext(steps, "").strip().lower()

    def number(path: str) -> float:
        return float(text(path) or 0)

    if text("trajectory") in NON_CARTESIAN:
        raise refuse_trajectory(text("trajectory"))
    widths = (
        (number(f"reconSpace/{size}/x"), number(f"encodedSpace/{size}/x"))
        for size in ("fieldOfView_mm", "matrixSize")
    )
    return Encoding(
        shape=(int(number("encodedSpace/matrixSize/y")), int(number("encodedSpace/matrixSize/x"))),
        field_mm=(number("encodedSpace/fieldOfView_mm/y"), number("encodedSpace/fieldOfView_mm/x")),
        kept_share=next((kept / encoded for kept, encoded in widths if kept > 0 and encoded > 0), 1.0),
        centre_line=int(number("encodingLimits/kspace_encoding_step_1/center")) or None,
        trajectory=text("trajectory") or "cartesian",
        has_separate_reference=text("parallelImaging/calibrationMode") in ("separate", "external"),
    )
