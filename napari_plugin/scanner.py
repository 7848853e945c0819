"""Runs the loop on its own thread. It knows nothing of Qt: the window polls it, so no widget is touched."""

import atexit
import math
import os
import threading
import time

from workbench import Run


class Scanner:
    """Starts paused. Finished frames appear in `run.steps`, and stay there whatever happens later."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.settings = run.settings
        """May be replaced at any time; the next frame uses it."""
        self.error: Exception | None = None
        self._until: float = 0
        self.stopping = False
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="linewise-scan", daemon=True)
        atexit.register(self.close)
        self._thread.start()

    @property
    def finished(self) -> bool:
        return not self._thread.is_alive()

    @property
    def running(self) -> bool:
        return not self.finished and self._until == math.inf

    def _allow(self, frames: float) -> None:
        with self._wake:
            self._until = frames
            self._wake.notify()

    def resume(self) -> None:
        self._allow(math.inf)

    def pause(self) -> None:
        self._allow(0)

    def step(self) -> None:
        """Scan one more frame, then pause."""
        self._allow(max(len(self.run.steps), 0 if self.running else self._until) + 1)

    def stop(self) -> None:
        self.stopping = True
        self.pause()

    def close(self) -> None:
        """Stop, and wait for the frame in hand: leaving the interpreter inside torch aborts the process."""
        self.stop()
        self._thread.join()

    def _may_continue(self) -> bool:
        with self._wake:
            self._wake.wait_for(lambda: self.stopping or len(self.run.steps) < self._until)
        return not self.stopping

    def _work(self) -> None:
        try:
            # Both are slow to import, which would stall the window; it needs scipy.signal to find beats.
            import scipy.signal  # noqa: F401
            import torch

            # The thread count is per thread, and the window needs a core of its own.
            torch.set_num_threads(max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) - 1)))
            steps = self.run.scan(lambda: self.settings)
            frame_s = 1 / (self.run.recording.fps or 30)
            while len(self.run.steps) < self.run.planned_frames and self._may_continue():
                # A fast machine must not play the heart faster than it beat.
                time.sleep(max(0.0, min(frame_s, 0.1) - next(steps).seconds))
        except Exception as error:
            self.error = error
        finally:
            atexit.unregister(self.close)
