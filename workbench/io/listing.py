"""What there is to open in a folder, which files each input consists of, and which files belong to none."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.core.errors import InputError
from workbench.io.dicom_files import is_dicom, is_index, read_header
from workbench.io.failures import named
from workbench.io.folders import DEEPEST, entries_of, files_under
from workbench.io.formats import PICTURE_SUFFIXES, can_read, format_of, pictures_in

if TYPE_CHECKING:
    from workbench.io.dicom_series import Cine


def inputs_under(folder: Path) -> Iterator[Path]:
    """Clips and scans in natural order. Frames that make a clip are listed once, and lone pictures never."""
    for parent, group in groupby(files_under(folder), lambda path: path.parent):
        yield from _inputs_among(parent, list(group))


def _inputs_among(folder: Path, files: list[Path]) -> Iterator[Path]:
    holds_frames = cache(lambda: _format_or_none(folder) == "frames")
    cines = _cines_in(folder) if sum(map(_is_dicom, files)) > 1 else []
    owners = {file: cine.path for cine in cines for file in (*cine.files, *cine.copies)}
    inputs: dict[Path, None] = {}  # An ordered set.
    for path in files:
        if path in owners:
            inputs[owners[path]] = None
        elif path.suffix.lower() in PICTURE_SUFFIXES and holds_frames():
            inputs[folder] = None
        elif not is_index(path) and _obstacle(path) is None:
            inputs[path] = None
    # A folder that holds one cine and nothing else is that cine's name.
    if len(inputs) == len(cines) == 1 and not any(map(Path.is_dir, entries_of(folder))):
        return iter([folder])
    return iter(inputs)


def cine_at(path: Path) -> "Cine | None":
    """The cine of one-frame DICOM files that `inputs_under` lists as this path."""
    if path.is_dir():
        cines = _cines_in(path) if _format_or_none(path) == "study" else []
        return cines[0] if len(cines) == 1 and list(inputs_under(path)) == [path] else None
    if path.exists() or ".." not in path.name or not path.parent.is_dir():
        return None
    return next((cine for cine in _cines_in(path.parent) if cine.path == path), None)


def files_of(path: Path) -> list[Path]:
    """The files that decide what a path of `inputs_under` holds."""
    if cine := cine_at(path):
        return list(cine.files)
    if path.is_dir():
        return pictures_in(path)
    if path.suffix.lower() == ".mhd":
        from workbench.io.arrays.metaimage import data_file_of

        with suppress(InputError):
            return list(dict.fromkeys([path, data_file_of(path)]))
    return [path]


def common_input(paths: Sequence[Path]) -> Path | None:
    """The one clip or scan that these files make up, if there is one."""
    if len(paths) < 2:
        return next(iter(paths), None)
    folder, picked = paths[0].parent, set(paths)
    with suppress(InputError), named(folder):
        files = list(files_under(folder, 0))
        if _format_or_none(folder) == "mr":
            return folder if set(filter(is_dicom, files_under(folder))) == picked else None
        return next((path for path in _inputs_among(folder, files) if set(files_of(path)) == picked), None)
    return None


def unused_under(folder: Path, used: Collection[Path], depth: int = DEEPEST) -> Iterator[tuple[Path, str]]:
    """Each file that is not `used` and each folder that is not searched, with a cause that names no file."""
    for path in entries_of(folder):
        if not path.is_dir():
            if path not in used and not is_index(path):
                yield path, _obstacle(path) or _passed_over(path)
        elif path.is_symlink():
            yield path, "is a link to a folder, which is not followed"
        elif not depth:
            yield path, f"lies more than {DEEPEST} folders deep"
        else:
            try:
                yield from unused_under(path, used, depth - 1)
            except OSError as error:
                yield path, f"cannot be read ({error.strerror})"


def _obstacle(path: Path) -> str | None:
    """Why a file is no input of its own. One that only looks like a clip fails later, when it is read."""
    try:
        with named(path):
            if not can_read(path):
                format_of(path)
            if is_dicom(path):
                with suppress(InputError):
                    return "is DICOM with no image, such as a report" if _holds_no_image(path) else None
            return "is a single picture, not a clip" if _format_or_none(path) == "picture" else None
    except InputError as error:
        return error.cause


def _holds_no_image(path: Path) -> bool:
    """An image that was cut off before its size is a damaged clip, and its class says so."""
    header = read_header(path)
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    is_other = header.get("Modality") == "SR" or (bool(kind) and "Image" not in kind.name)
    return "Rows" not in header and is_other


def _passed_over(path: Path) -> str:
    if _is_dicom(path) and any(path in cine.copies for cine in _cines_in(path.parent)):
        return "is a copy of another frame"
    return "is not among the chosen clips"


def _cines_in(folder: Path) -> list["Cine"]:
    from workbench.io.dicom_series import cines_in

    return cines_in(folder)


def _is_dicom(path: Path) -> bool:
    with suppress(OSError):
        return is_dicom(path)
    return False


def _format_or_none(path: Path) -> str | None:
    with suppress(InputError, OSError):
        return format_of(path)
    return None
