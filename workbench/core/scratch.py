"""Scratch folders that outlive their process only until the next one finds them.

The owner holds a lock in its folder. The system lets go of it however the owner ends, and honours it across
machines and containers, where a process number means nothing.
"""

import atexit
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp

_LOCK = ".lock"
_LOCKED = ".locked"
"""Made once the lock is held. A folder without it is new, not ours or on a disk without locks, and stays."""
_WORKING_PREFIX = "linewise-"
_working: dict[str, "Scratch"] = {}


class Scratch:
    def __init__(self, folder: Path) -> None:
        from filelock import FileLock

        self.folder, self._lock = folder, FileLock(folder / _LOCK, timeout=0, thread_local=False)

    @classmethod
    def under(cls, parent: Path, prefix: str) -> "Scratch":
        """A new one, which this process owns."""
        scratch = cls(Path(mkdtemp(prefix=prefix, dir=parent)))
        if scratch._take():
            (scratch.folder / _LOCKED).touch()
        return scratch

    @classmethod
    def abandoned(cls, parent: Path, prefix: str) -> Iterator["Scratch"]:
        """Those whose owner has died. Each is this process's own until the next is asked for."""
        for marker in list(parent.glob(f"{prefix}*/{_LOCKED}")):
            if (scratch := cls(marker.parent))._take():
                try:
                    yield scratch
                finally:
                    scratch.release()

    def _take(self) -> bool:
        with suppress(OSError, NotImplementedError):
            self._lock.acquire()
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release()

    def remove(self) -> None:
        # The marker goes last, so that a process killed in here leaves a folder that is still found.
        for path in list(self.folder.glob("*")):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
        self.release()
        shutil.rmtree(self.folder, ignore_errors=True)


def working_folder() -> Path:
    """A new folder in the temporary one. All of a process's share one lock, since each costs an open file."""
    parent = gettempdir()
    if parent not in _working or not _working[parent].folder.is_dir():
        for scratch in Scratch.abandoned(Path(parent), _WORKING_PREFIX):
            scratch.remove()
        _working[parent] = Scratch.under(Path(parent), _WORKING_PREFIX)
        atexit.register(_working[parent].remove)
    return Path(mkdtemp(dir=_working[parent].folder))
