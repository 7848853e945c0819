"""What to open for a folder of DICOM files that no MR scanner signed."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from workbench.core.errors import InputError
from workbench.io.clip import spread
from workbench.io.dicom import open_dicom
from workbench.io.dicom_files import is_capture, is_dicom, is_index, read_header
from workbench.io.folders import files_under
from workbench.io.hints import Ambiguous, Hints
from workbench.io.listing import inputs_under
from workbench.io.survey import sector_of

NAMED_CLIPS = 3
INSPECTED_FILES = 3
# A capture of a screen has no place in the patient and no time in the heartbeat.
MR_KEYWORDS = ("TriggerTime", "SliceLocation", "ImagePositionPatient", "MagneticFieldStrength", "EchoTime")


def only_clip_in(folder: Path) -> Path:
    clips = list(islice(inputs_under(folder), NAMED_CLIPS + 1))
    if len(clips) == 1:
        return clips[0]
    if not clips:
        raise InputError("is a folder of DICOM files that hold no image")
    cause = "is a study of several clips or stills; open one of them"
    error = InputError(
        f"{cause}, such as {', '.join(str(clip.relative_to(folder)) for clip in clips[:NAMED_CLIPS])}"
    )
    error.cause = cause
    raise error


def captures_hold_mri(path: Path, hints: Hints, may_ask_kind: bool) -> bool:
    """Whether a file or folder is MRI that was filed as secondary captures, which may show anything."""
    if hints.kind == "echo":
        return False
    files = [file for file in (files_under(path) if path.is_dir() else [path]) if is_dicom(file)]
    files = [file for file in files if not is_index(file)]
    headers = {}
    for index in spread(len(files), INSPECTED_FILES):
        with suppress(InputError):
            if "Rows" in (header := read_header(files[index])):
                headers[files[index]] = header
    if not (headers and all(map(is_capture, headers.values()))):
        return False
    if hints.kind == "kspace":
        return True
    if any(sector_of(open_dicom(file)) for file in headers):
        return False
    says_mri = (
        header.get("BitsAllocated", 8) > 8 or any(keyword in header for keyword in MR_KEYWORDS)
        for header in headers.values()
    )
    if may_ask_kind and not any(says_mri):
        raise Ambiguous.asking("shows no ultrasound sector, so it may be MRI", "kind", ("kspace", "echo"))
    return True
