"""MR DICOM: one file, a folder or a zip of them, with one image a file or enhanced multi-frame."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from pydicom import Dataset

from workbench.core.errors import InputError
from workbench.io.dicom_files import has_dicom_marker, is_capture, is_dicom, read_dicom
from workbench.io.failures import damage_reported
from workbench.io.folders import files_under, natural_key
from workbench.io.kspace import phases
from workbench.io.kspace.dicom_images import MrImage
from workbench.io.kspace.magnitude import from_magnitudes
from workbench.io.kspace.raw import require_signal
from workbench.io.limits import require_bytes
from workbench.mri.kspace import KSpace

# Slices are in step if their frames' times agree within this share of a frame.
IN_STEP = 0.25

Cine = list[MrImage]


def read_mr_dicom(path: Path, limit: int | None) -> KSpace:
    with damage_reported("DICOM"):
        found = _magnitude_images(list(_datasets(path)))
        if not found:
            raise InputError("holds no MR DICOM magnitude image; a zip of ultrasound must be unpacked first")
        slices = _main_stack(list(_cines(found)))
        first = slices[0][0]
        require_bytes((len(slices), len(slices[0]), first.dataset.Rows, first.dataset.Columns), 8)
        images = np.array([[image.pixels() for image in cine[:limit]] for cine in slices])
        times_s = np.median([_times_s(cine) for cine in slices], axis=0)
        spacing = first.numbers("PixelSpacing", 6)
        is_turned = first.get("InPlanePhaseEncodingDirection") == "ROW"
    require_signal(images)
    notes: tuple[str, ...] = ()
    if unused := len(found) - len(slices) * len(slices[0]):
        notes += (
            f"The largest stack is used. {unused} images are not: copies, other series or echoes, or frames "
            "that some slices lack.",
        )
    if is_turned:
        images, spacing = images.swapaxes(-1, -2), spacing[::-1]
        notes += ("The images are transposed, so that rows are the phase-encoded axis.",)
    scale = (spacing[0] / 10, spacing[1] / 10) if len(spacing) == 2 and min(spacing) > 0 else None
    return from_magnitudes(images, times_s if _rises(times_s) else None, scale, notes, limit)


def _datasets(path: Path) -> Iterator[Dataset]:
    """In the natural order of their names."""
    if path.is_dir() or is_dicom(path):
        for file in filter(is_dicom, files_under(path) if path.is_dir() else [path]):
            yield read_dicom(file, defer_size="16 KB")
        return
    with damage_reported("zip"), ZipFile(path) as archive:
        require_bytes((sum(member.file_size for member in archive.infolist()),), 1)
        members = sorted(archive.infolist(), key=lambda member: natural_key(Path(member.filename)))
        contents = [archive.read(member) for member in members]
    yield from (read_dicom(BytesIO(data)) for data in contents if has_dicom_marker(data))


def _magnitude_images(datasets: list[Dataset]) -> list[MrImage]:
    """Of the MR files, among which colour marks a report or a map; failing those, of secondary captures."""
    pictures = [each for each in datasets if "Rows" in each]
    own = [each for each in pictures if each.get("Modality") == "MR" and each.get("SamplesPerPixel", 1) == 1]
    images = (
        MrImage(dataset, index)
        for dataset in own or filter(is_capture, pictures)
        for index in range(int(dataset.get("NumberOfFrames") or 1))
    )
    return [image for image in images if image.is_magnitude]


def _grouped(images: Iterable[MrImage], key: Callable[[MrImage], Hashable]) -> list[Cine]:
    groups = defaultdict(list)
    for image in images:
        groups[key(image)].append(image)
    return list(groups.values())


def _series_number(image: MrImage) -> int:
    return int(image.get("SeriesNumber", default=0))


def _cines(images: list[MrImage]) -> Iterator[Cine]:
    """One for each slice of each series, of a single contrast and in order of time."""
    for place in _grouped(images, lambda image: (image.geometry, _series_number(image), image.position_mm)):
        place = _without_copies(place)
        series = _grouped(place, lambda image: image.get("SeriesInstanceUID"))
        # Some anonymisers give every file a series of its own.
        for each in series if len(series) < len(place) else [place]:
            contrasts = _grouped(each, lambda image: image.contrast)
            yield _in_order(min(contrasts, key=lambda cine: (-len(cine), cine[0].contrast)))


def _without_copies(images: Cine) -> Cine:
    """A copy has the same moment and pixels. UIDs do not tell: exports renew them, and scripts reuse one."""
    is_timed = len({image.moment for image in images}) > 1
    kept = []
    for rivals in _grouped(images, lambda image: image.moment if is_timed else image.number):
        alike = _grouped(rivals, lambda image: image.stored.tobytes()) if len(rivals) > 1 else [rivals]
        kept += [copies[0] for copies in alike]
    return kept


def _in_order(cine: Cine) -> Cine:
    written = sorted(cine, key=lambda image: (image.number, image.clock_s))
    # The trigger time of a real-time or perfusion scan starts again at every beat.
    if _rises([image.clock_s for image in written]):
        return written
    attempts = _grouped(written, lambda image: image.get("AcquisitionNumber"))
    moments = {frozenset(image.moment for image in each) for each in attempts}
    if len(moments) == 1 and len(moments.pop()) > 1:
        written = attempts[-1]
    return sorted(written, key=lambda image: image.moment)


def _rises(times: np.ndarray | list[float]) -> bool:
    return len(times) > 1 and bool(np.all(np.diff(times) > 0))


def _times_s(cine: Cine) -> np.ndarray:
    """(frames,) from the first frame; NaN where no tag gives them."""
    clocks = [image.trigger_s for image in cine], [image.clock_s for image in cine]
    times = np.array(next(filter(_rises, clocks), [np.nan] * len(cine)))
    return times - times[0]


def _main_stack(cines: list[Cine]) -> list[Cine]:
    """Slices of equal length in order of position. Often each slice is its own series."""
    sizes: Counter[tuple] = Counter()
    for cine in cines:
        sizes[cine[0].geometry, len(cine)] += len(cine)
    # A cine outranks a larger stack of stills.
    geometry, length = max(sizes, key=lambda key: (key[1] > 1, sizes[key]))
    alike = [cine for cine in cines if cine[0].geometry == geometry]
    typical = next(cine for cine in alike if len(cine) == length)
    usable = [cine for cine in alike if len(cine) == length or _are_in_step(cine, typical)]
    # A slice that was scanned again replaces the earlier attempt, unless it was broken off.
    usable.sort(key=lambda cine: (2 * len(cine) > length, _series_number(cine[0])))
    stack = [cine for _, cine in sorted({cine[0].position_mm: cine for cine in usable}.items())]
    lengths = np.array([len(cine) for cine in stack])
    slices, frames = phases.largest_block(np.arange(lengths.max()) < lengths[:, None])
    stack = [stack[index][: len(frames)] for index in slices]
    for cine in stack:
        repeats = Counter(image.moment for image in cine)
        if len(repeats) > 1 and min(repeats.values()) > 1 and np.isnan(_times_s(cine)).any():
            raise InputError("holds several different images for each time, and no tag tells them apart")
    return stack


def _are_in_step(first: Cine, second: Cine) -> bool:
    """Whether two cines of different lengths differ only in how many phases their heartbeats allowed."""
    length = min(len(first), len(second))
    times, others = _times_s(first)[:length], _times_s(second)[:length]
    return length > 1 and bool(np.abs(times - others).max() <= IN_STEP * times[1])
