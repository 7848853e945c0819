"""Whatever goes wrong in a reader becomes one line that names the file and the cause."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL.Image import DecompressionBombError

from workbench.core.errors import InputError
from workbench.io.limits import MAX_SIDE


@contextmanager
def named(path: Path | str) -> Iterator[None]:
    """Errors raised inside are given the file's name, and keep their type and attributes."""
    try:
        with warnings.catch_warnings():
            # Vendors' files break the standard in many harmless ways; what matters goes in the notes.
            warnings.filterwarnings("ignore", module="pydicom|PIL|nibabel|twixtools|scipy.io")
            yield
    except InputError as error:
        error.at(path)
        raise
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})").at(path) from error
    except MemoryError as error:
        raise InputError("too large for this computer's memory").at(path) from error


@contextmanager
def damage_reported(format_name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except DecompressionBombError as error:
        raise InputError(f"too large: the limit is {MAX_SIDE} pixels a side") from error
    except Exception as error:  # Parsers and decoders raise a dozen unrelated types on damaged bytes.
        raise InputError(f"the {format_name} file is truncated or damaged") from error
