"""DICOM as it lies on a disk: with the header of PS3.10, or as the bare data set that some archives write."""

import struct
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from workbench.core.errors import InputError
from workbench.io.failures import damage_reported
from workbench.io.folders import files_under

if TYPE_CHECKING:
    from pydicom import Dataset

PREAMBLE = 128
# Tags rise, so a bare data set opens with the file's meta information or with the image's identity.
OPENING_GROUPS = (0x0002, 0x0008)
# Modalities that say nothing of the scanner: "other", "secondary capture" and none.
CAPTURES = ("OT", "SC", "", None)


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return has_dicom_marker(file.read(PREAMBLE + 4))


def has_dicom_marker(start: bytes) -> bool:
    """Whether a file that starts so has the DICM marker, or else opens with two elements of a data set."""
    return start[PREAMBLE : PREAMBLE + 4] == b"DICM" or any(_opens_data_set(start, order) for order in "<>")


def _opens_data_set(start: bytes, order: str) -> bool:
    """An element is a tag, then either a 4-byte length or two letters and a 2-byte one (PS3.5 7.1)."""
    if len(start) < PREAMBLE:
        return False
    first = struct.unpack_from(f"{order}HH", start)
    if start[4:6] == b"OB":  # The version of the meta information has a longer header.
        return first == (0x0002, 0x0001)
    (length,) = struct.unpack_from(order + ("2xH" if start[4:6].isalpha() else "I"), start, 4)
    if first[0] not in OPENING_GROUPS or 8 + length + 4 > len(start):
        return False
    second = struct.unpack_from(f"{order}HH", start, 8 + length)
    return second[0] == first[0] and second > first


def read_dicom(source: Path | BinaryIO, **options: Any) -> "Dataset":
    """`pydicom.dcmread` for what `has_dicom_marker` accepts. The result always has a transfer syntax."""
    from pydicom import dcmread, uid

    dataset = dcmread(source, force=True, **options)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        is_implicit, is_little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def read_header(path: Path) -> "Dataset":
    with damage_reported("DICOM"):
        return read_dicom(path, stop_before_pixels=True, defer_size="1 KB")


def is_capture(header: "Dataset") -> bool:
    return header.get("Modality") in CAPTURES


def may_be_ultrasound(header: "Dataset") -> bool:
    return header.get("Modality") == "US" or is_capture(header)


def is_index(path: Path) -> bool:
    """Whether this is a DICOMDIR. A disc mounted without its extensions adds a dot and a version to names."""
    return _disc_name(path.name) == "DICOMDIR" and path.is_file()


def study_of(path: Path) -> Path:
    """The folder that a DICOMDIR indexes; any other path as it is."""
    if not is_index(path):
        return path
    with damage_reported("DICOMDIR"):
        records = read_dicom(path).DirectoryRecordSequence
        places = [record["ReferencedFileID"] for record in records if record.get("ReferencedFileID")]
        listed = {tuple(map(_disc_name, place.value if place.VM > 1 else [place.value])) for place in places}
    # An index that was copied alone must not open whatever else lies in its new folder.
    present = (
        tuple(map(_disc_name, file.relative_to(path.parent).parts)) for file in files_under(path.parent)
    )
    if listed.isdisjoint(present):
        raise InputError("is the index of a study whose files are not beside it; copy the whole folder")
    return path.parent


def _disc_name(name: str) -> str:
    return name.upper().removesuffix(";1").removesuffix(".")
