"""Short jobs off the window's thread, one at a time."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from magicgui.widgets import Label

from napari_plugin.messages import report


class Jobs:
    """`poll` hands each result to the window's own thread, or reports its error in `status`."""

    def __init__(self, status: Label, prepare: Callable[[], None] | None = None) -> None:
        """`prepare` runs once, on the jobs' thread."""
        self._status, self._executor = status, ThreadPoolExecutor(1, "linewise-jobs", prepare)
        self._pending: list[tuple[Future, Callable[[Any], None]]] = []
        self.failure: BaseException | None = None
        """The last error that was reported."""

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    def submit(self, job: Callable[[], Any], then: Callable[[Any], None], message: str = "") -> None:
        self._status.value = message or self._status.value
        self._pending.append((self._executor.submit(job), then))

    def write(self, job: Callable[[], None], path: Path) -> None:
        self.submit(job, lambda _: setattr(self._status, "value", f"Saved {path.name}."), "Writing…")

    def fail(self, error: BaseException) -> None:
        self.failure = error
        report(error, self._status)

    def poll(self) -> None:
        if self._pending and self._pending[0][0].done():
            job, then = self._pending.pop(0)
            if error := job.exception():
                self.fail(error)
            else:
                then(job.result())
