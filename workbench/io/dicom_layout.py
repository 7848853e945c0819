"""Where the B-mode image lies in a DICOM frame, and its scale: the ultrasound regions of PS3.3 C.8.5.5."""

from dataclasses import replace

from pydicom import Dataset

from workbench.core.errors import InputError
from workbench.io.clip import NO_SCALE, Layout

SPATIAL_2D = 1
STRIP_FORMATS = {2: "an M-mode", 3: "a spectral Doppler"}
TISSUE = 1
CENTIMETRES = 3


def layout_of(dataset: Dataset) -> Layout:
    regions = sorted(dataset.get("SequenceOfUltrasoundRegions") or [], key=_area, reverse=True)
    images = [region for region in regions if region.get("RegionSpatialFormat") == SPATIAL_2D]
    images = [region for region in images if region.get("RegionDataType") == TISSUE] or images
    for region in regions:
        strip = STRIP_FORMATS.get(region.get("RegionSpatialFormat"))
        if strip and (not images or _area(region) > _area(images[0])):
            raise InputError(f"holds {strip} trace, not a B-mode clip")
    if not images:
        return _without_regions(dataset)

    layouts: list[Layout] = []
    for layout in (_of_region(dataset, region) for region in images):
        # An image inside a larger one, such as the box of a zoom, is no panel of its own.
        if not any(_is_within(layout, larger) for larger in layouts):
            layouts.append(layout)
    return replace(layouts[0], panels=tuple(layouts) if len(layouts) > 1 else ())


def _is_within(layout: Layout, larger: Layout) -> bool:
    """A region that does not fit the image has no box, and may lie anywhere."""
    if layout.box is None or larger.box is None:
        return True
    left, top, right, bottom = layout.box
    return larger.shows((top + bottom) / 2, (left + right) / 2)


def _of_region(dataset: Dataset, region: Dataset) -> Layout:
    left, top, right, bottom = _corners(region)
    # Some vendors give the last pixel and some the one after it. Further out, the image has been resized.
    if not (0 <= left < right <= dataset.Columns and 0 <= top < bottom <= dataset.Rows):
        note = "The calibration region does not fit the image, so it is ignored and lengths are in pixels."
        return Layout(aspect=_declared_aspect(dataset), notes=(note,))

    scale = _scale(region)
    notes = () if scale else (NO_SCALE,)
    reference = region.get("ReferencePixelY0"), region.get("ReferencePixelX0")
    return Layout(
        box=(left, top, min(right + 1, dataset.Columns), min(bottom + 1, dataset.Rows)),
        apex=None if None in reference else (top + reference[0], left + reference[1]),
        cm_per_pixel=scale,
        aspect=scale[1] / scale[0] if scale else _declared_aspect(dataset),
        notes=notes,
    )


def _without_regions(dataset: Dataset) -> Layout:
    spacing_mm = _positive_pair(dataset, "PixelSpacing")
    # Converters fill in 1 mm when they know nothing.
    if spacing_mm is None or spacing_mm == (1, 1):
        return Layout(aspect=_declared_aspect(dataset), notes=(NO_SCALE,))
    return Layout(
        cm_per_pixel=(spacing_mm[0] / 10, spacing_mm[1] / 10),
        aspect=spacing_mm[1] / spacing_mm[0],
        notes=("The file has no calibration region; the scale comes from its pixel spacing.",),
    )


def _scale(region: Dataset) -> tuple[float, float] | None:
    """A step's sign gives the direction of its axis, which a length does not need."""
    units = region.get("PhysicalUnitsYDirection"), region.get("PhysicalUnitsXDirection")
    height, width = abs(region.get("PhysicalDeltaY") or 0.0), abs(region.get("PhysicalDeltaX") or 0.0)
    return (height, width) if units == (CENTIMETRES, CENTIMETRES) and height > 0 and width > 0 else None


def _declared_aspect(dataset: Dataset) -> float:
    height, width = _positive_pair(dataset, "PixelAspectRatio") or (1.0, 1.0)
    return width / height


def _positive_pair(dataset: Dataset, keyword: str) -> tuple[float, float] | None:
    if keyword not in dataset or dataset[keyword].VM != 2:
        return None
    first, second = (float(value or 0) for value in dataset[keyword].value)
    return (first, second) if first > 0 and second > 0 else None


def _corners(region: Dataset) -> tuple[int, ...]:
    return tuple(
        region.get(f"RegionLocation{corner}") or 0 for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")
    )


def _area(region: Dataset) -> int:
    left, top, right, bottom = _corners(region)
    return (right - left) * (bottom - top)
