"""Names for content, by which finished work is known to be still good. Sizes and dates can lie."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

_ROOT = Path(__file__).parents[2]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _as_json(value: Path | np.ndarray | np.generic) -> Any:
    if not isinstance(value, Path):
        return value.tolist()
    # Whatever needs a file that cannot be read will say so, and with more to go on.
    with suppress(OSError):
        return file_hash(value)
    return None


def digest_of(value: Any) -> str:
    """SHA-256 of JSON values and small arrays. A Path stands for its file's content, wherever that lies."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_as_json).encode()).hexdigest()


@cache
def own_code(package: str = "workbench") -> str:
    """The digest of a package of Linewise, with its tables of constants. A version number misses edits."""
    folder = _ROOT / package
    files = (path for path in folder.rglob("*") if path.suffix in (".py", ".json"))
    # Read as text, so that a checkout with Windows line ends agrees.
    return digest_of({path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files})
