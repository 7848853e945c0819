"""Long work on its own thread. It knows nothing of Qt: the window polls it, so no widget is touched."""

import atexit
import math
import threading
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from napari_plugin.torch_setup import leave_a_core, prepare_torch
from workbench import Run
from workbench.api.remote_scan import can_scan_remotely, scan_remotely
from workbench.api.second_process import second_process
from workbench.core.settings import LoopSettings
from workbench.core.source import Source
from workbench.core.step import Step
from workbench.core.stopping import Stopped, stop_wanted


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

    def _prepare(self) -> None:
        prepare_torch()

    def _drive(self) -> None:
        try:
            self._prepare()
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


class ScanWorker(Worker):
    """Finished frames appear in `run.steps`.

    The second process computes them, unless they need a live scanner or the user's own code.
    """

    def __init__(
        self, run: Run, steered_from: int = 0, scanner: Source | None = None, after: Worker | None = None
    ) -> None:
        """Frames before `steered_from` follow the run's own settings alone.

        The scan waits for the worker `after` to end, since that may still hold the `scanner` or the process.
        """
        self.run, self._steered_from, self._scanner, self._after = run, steered_from, scanner, after
        self.settings = run.settings
        """May be replaced at any time; the next frame uses it."""
        self.is_remote = scanner is None and can_scan_remotely(run.settings)
        self._asked, self._is_ahead = count(), False
        super().__init__(self._frames)

    def _prepare(self) -> None:
        if self._after:
            self._after.close()
        self._after = None
        if self.is_remote:
            second_process().submit(leave_a_core)
        else:
            prepare_torch()

    def _is_complete(self) -> bool:
        return len(self.run.steps) == self.run.planned_frames

    def _steering(self) -> LoopSettings | None:
        return self.settings if next(self._asked) >= self._steered_from else None

    def _may_go_on(self) -> bool:
        self._is_ahead = self.running
        return self._is_ahead

    def _frames(self) -> Iterator[Step]:
        if not self.is_remote:
            return self.run.scan(self._steering, self._scanner)
        # A turn ends only when no frame is under way, so an edit during a pause reaches the very next one.
        steps = scan_remotely(self.run, self._steering, self._may_go_on)
        return (step for step in steps if not self._is_ahead)
