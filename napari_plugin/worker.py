"""Long work on its own thread. It knows nothing of Qt: the window polls it, so no widget is touched."""

import atexit
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from workbench import Run
from workbench.stopping import Stopped, stop_wanted


class Worker:
    """Drives an iterator. Starts paused; what was finished stays so whatever happens later."""

    def __init__(self, work: Callable[[], Iterator[Any]]) -> None:
        self._work = work
        self.error: Exception | None = None
        self.stopping = False
        self._done, self._until = 0, 0.0
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._drive, name="linewise-work", daemon=True)
        atexit.register(self.close)
        self._thread.start()

    @property
    def finished(self) -> bool:
        return not self._thread.is_alive()

    @property
    def running(self) -> bool:
        return not self.finished and self._until == math.inf

    def allow(self, turns: float) -> None:
        """Go on until this many turns are done in all."""
        with self._wake:
            self._until = turns
            self._wake.notify()

    def resume(self) -> None:
        self.allow(math.inf)

    def pause(self) -> None:
        self.allow(0)

    def step(self) -> None:
        """Take one more turn, then pause."""
        self.allow(max(self._done, 0 if self.running else self._until) + 1)

    def stop(self) -> None:
        self.stopping = True
        self.pause()

    def close(self) -> None:
        """Stop, and wait for the turn in hand: leaving the interpreter inside torch aborts the process."""
        self.stop()
        self._thread.join()

    def _may_continue(self) -> bool:
        with self._wake:
            self._wake.wait_for(lambda: self.stopping or self._done < self._until)
        return not self.stopping

    def _is_complete(self) -> bool:
        return False

    def _drive(self) -> None:
        try:
            import torch  # slow to import, which would stall the window

            # The thread count is per thread, and the window needs a core of its own.
            torch.set_num_threads(max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) - 1)))
            stop_wanted.set(lambda: self.stopping)
            turns = self._work()
            while not self._is_complete() and self._may_continue() and next(turns, self) is not self:
                self._done += 1
        except Stopped:
            pass
        except Exception as error:
            self.error = error
        finally:
            atexit.unregister(self.close)


class Scanner(Worker):
    """Finished frames appear in `run.steps`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.settings = run.settings
        """May be replaced at any time; the next frame uses it."""
        super().__init__(self._frames)

    def _is_complete(self) -> bool:
        return len(self.run.steps) == self.run.planned_frames

    def _frames(self) -> Iterator[None]:
        # Slow to import, which would stall the window when it first looks for beats.
        import scipy.signal  # noqa: F401

        frame_s = min(1 / (self.run.recording.fps or 30), 0.1)
        for step in self.run.scan(lambda: self.settings):
            yield
            # A fast machine must not play the heart faster than it beat.
            if len(self.run.steps) > self.run.replayed:
                time.sleep(max(0.0, frame_s - step.seconds))


class Jobs:
    """Short jobs, one at a time. `poll` hands each result, or its error, to the window's own thread."""

    def __init__(self, on_error: Callable[[BaseException], None]) -> None:
        self._on_error, self._executor = on_error, ThreadPoolExecutor(1, "linewise-jobs")
        self._pending: list[tuple[Future, Callable[[Any], None]]] = []

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    def submit(self, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        self._pending.append((self._executor.submit(job), then))

    def poll(self) -> None:
        if self._pending and self._pending[0][0].done():
            job, then = self._pending.pop(0)
            if error := job.exception():
                self._on_error(error)
            else:
                then(job.result())
