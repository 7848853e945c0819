"""How often the window looks at the work, and so how often it draws."""

import time
from collections.abc import Callable

from qtpy.QtCore import QObject, QTimer

_IDLE_MS, _SOONEST_MS, _LATEST_MS = 15, 33, 400
_PERIOD_PER_WORK = 5
"""Drawing holds the interpreter's lock, so where it is slow the window skips frames rather than the work."""


class Poller(QTimer):
    def __init__(self, parent: QObject, catch_up: Callable[[], None], busy: Callable[[], bool]) -> None:
        super().__init__(parent)
        self._catch_up, self._busy, self._polled_at = catch_up, busy, time.thread_time()
        self.setSingleShot(True)
        self.timeout.connect(self._poll)
        self._poll()

    def _poll(self) -> None:
        now = time.thread_time()
        worked_ms, self._polled_at = 1000 * (now - self._polled_at), now
        period_ms = min(max(round(_PERIOD_PER_WORK * worked_ms), _SOONEST_MS), _LATEST_MS)
        # Started first, so that an error in one turn does not end them all.
        self.start(period_ms if self._busy() else _IDLE_MS)
        self._catch_up()
