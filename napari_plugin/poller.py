"""How often the window looks at the work, and how often it draws it."""

import time
from collections.abc import Callable

from qtpy.QtCore import QObject, QTimer

_IDLE_MS, _BUSY_MS = 15, 33
_DRAWING_SHARE, _LONGEST_GAP_S = 0.2, 0.4


class Poller(QTimer):
    """Drawing holds the interpreter's lock, so the window skips frames rather than slow work on a thread."""

    def __init__(self, parent: QObject, catch_up: Callable[[bool], None], busy: Callable[[], bool]) -> None:
        """`catch_up` is told whether it may draw. `busy` says whether a thread of this process is working."""
        super().__init__(parent)
        self._catch_up, self._busy = catch_up, busy
        self._drawn_at, self._worked_until = time.monotonic(), time.thread_time()
        self.timeout.connect(self._poll)
        self._poll()

    def _poll(self) -> None:
        now, worked, busy = time.monotonic(), time.thread_time(), self._busy()
        gap_s = min((worked - self._worked_until) / _DRAWING_SHARE, _LONGEST_GAP_S)
        if draw := not busy or now - self._drawn_at >= gap_s:
            self._drawn_at, self._worked_until = now, worked
        self.start(_BUSY_MS if busy else _IDLE_MS)
        self._catch_up(draw)
