"""Which format a path holds, from its name and first bytes."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from PIL import Image
from PIL.Image import DecompressionBombError

from workbench.core.errors import InputError
from workbench.io.dicom_files import is_dicom, is_index, read_header
from workbench.io.failures import damage_reported
from workbench.io.folders import entries_of, files_under

VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".webm", ".wmv")
PICTURE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
SUFFIXES = {
    "dicom": (".dcm", ".dicom", ".ima"),
    "video": VIDEO_SUFFIXES,
    "tiff": (".tif", ".tiff"),
    "picture": (".bmp", ".jpeg", ".jpg", ".png", ".webp"),
    "metaimage": (".mha", ".mhd"),
    "nifti": (".nii", ".nii.gz"),
    "numpy": (".npy", ".npz"),
    "matlab": (".mat",),
    "hdf5": (".h5", ".hdf5", ".mrd"),
    "bart": (".cfl", ".hdr"),
    "twix": (".dat",),
    "zip": (".zip",),
}
# How far a folder is searched for a DICOM image, so that asking about a home folder stays quick.
SEARCH_DEPTH, SEARCH_FILES = 4, 200


def can_read(path: str | Path) -> bool:
    """Whether the path looks like a supported input. Decodes no pixel, so reading may still refuse it."""
    path = Path(path)
    try:
        if path.is_dir():
            return bool(_format_of_folder(path))
        return path.is_file() and (is_dicom(path) or _format_by_name(path) is not None)
    except (InputError, OSError):
        return False


def format_of(path: Path) -> str:
    """A key of `SUFFIXES`; "frames" for a folder of pictures; "mr" for MR DICOM in a file or folder; or
    "study" for a folder of other DICOM files."""
    try:
        size = path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        raise InputError("no such file") from None
    if path.is_dir():
        return _format_of_folder(path)
    if not path.is_file():
        raise InputError("is not a regular file")
    if size == 0:
        raise InputError("the file is empty")
    if is_dicom(path):
        return "mr" if _is_mr(path) else "dicom"
    name = _format_by_name(path)
    if name == "dicom":
        raise InputError("not a DICOM file: it has neither the DICM marker nor DICOM's first elements")
    if name is None:
        raise InputError("not a DICOM file, a video, a picture, or a supported array or k-space format")
    return name


def pictures_in(folder: Path) -> list[Path]:
    """Those with a number in their name."""
    numbered = (path for path in entries_of(folder) if any(map(str.isdigit, path.stem)))
    return [path for path in numbered if path.suffix.lower() in PICTURE_SUFFIXES and path.is_file()]


def companion(path: Path, suffix: str) -> Path:
    """The other file of a pair, whose extension is in the same case."""
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def _format_by_name(path: Path) -> str | None:
    if path.suffix.lower() == ".hdr" and not companion(path, ".cfl").exists():
        return None
    return next((name for name, ends in SUFFIXES.items() if path.name.lower().endswith(ends)), None)


def _format_of_folder(folder: Path) -> str:
    files = islice(files_under(folder, SEARCH_DEPTH), SEARCH_FILES)
    dicom = (path for path in files if not is_index(path) and is_dicom(path))
    # A series may begin with a report or a screen capture.
    first = list(islice(dicom, 5))
    if any(map(_is_mr, first)):
        return "mr"
    if first:
        return "study"
    pictures = pictures_in(folder)
    # A picture for each video is a thumbnail, and numbered stacks are clips of their own.
    videos = sum(path.suffix.lower() in VIDEO_SUFFIXES for path in entries_of(folder))
    if len(pictures) > max(videos, 1) and not _is_stack(pictures[0]):
        return "frames"
    raise InputError("is a folder with neither numbered frames nor DICOM files; open a clip inside it")


def _is_stack(path: Path) -> bool:
    with suppress(OSError, DecompressionBombError), Image.open(path, formats=["TIFF"]) as image:
        return getattr(image, "is_animated", False)
    return False


def _is_mr(path: Path) -> bool:
    """A damaged file is reported by the reader that opens it."""
    with suppress(InputError), damage_reported("DICOM"):
        return read_header(path).get("Modality") == "MR"
    return False
