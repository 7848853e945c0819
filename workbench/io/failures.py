"""Whatever goes wrong in a reader becomes one line that names the file and the cause."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL.Image import DecompressionBombError

from workbench.core.errors import InputError
from workbench.io.limits import MAX_SIDE

NO_MEMORY = "too large for this computer's memory"
# What the system says when the fault is the computer's. A parser that seeks to nonsense gets other codes.
SYSTEM_FAULTS = (errno.EACCES, errno.EPERM, errno.ENOENT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ESTALE)
# C libraries have no MemoryError: these are the words of HDF5, zlib and the system itself.
NO_MEMORY_WORDS = (
    "memory allocation failed",
    "cannot allocate memory",
    "out of memory",
    "unable to allocate",
)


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
        cause = NO_MEMORY if error.errno == errno.ENOMEM else f"cannot be read ({error.strerror})"
        raise InputError(cause).at(path) from error
    except MemoryError as error:
        raise InputError(NO_MEMORY).at(path) from error


@contextmanager
def damage_reported(format_name: str) -> Iterator[None]:
    """A parser's failure is blamed on the file, unless it is the computer's."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except DecompressionBombError as error:
        raise InputError(f"too large: the limit is {MAX_SIDE} pixels a side") from error
    except Exception as error:  # Parsers and decoders raise a dozen unrelated types on damaged bytes.
        if _lacked_memory(error):
            raise MemoryError from error
        if isinstance(error, OSError) and error.errno in SYSTEM_FAULTS:
            raise
        raise InputError(f"the {format_name} file is truncated or damaged") from error


def _lacked_memory(error: BaseException | None) -> bool:
    """Libraries wrap the error in their own."""
    if error is None:
        return False
    is_said = any(words in str(error).lower() for words in NO_MEMORY_WORDS)
    is_typed = isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM
    return is_said or is_typed or _lacked_memory(error.__cause__ or error.__context__)
