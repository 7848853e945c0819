"""Moving through the frames: by slider, by key, from beat to beat, or playing."""

from time import monotonic

import napari
import numpy as np

from workbench import Run
from workbench.core.timing import UNTIMED_FPS


class Navigator:
    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer
        self.marks: list[int] = []
        """The frames of end-diastole and end-systole."""
        self._began: float | None = None
        self._played, self._times = 0, np.zeros(1)

    @property
    def frame(self) -> int:
        return max(0, round(self._viewer.dims.point[-3])) if self._viewer.dims.ndim >= 3 else 0

    @property
    def playing(self) -> bool:
        return self._began is not None

    def go_to(self, frame: int) -> None:
        if self._viewer.dims.ndim >= 3:
            self._viewer.dims.set_point(-3, frame)

    def jump(self, direction: int) -> None:
        """To the next mark (1) or the one before (-1)."""
        ahead = [mark for mark in self.marks if (mark - self.frame) * direction > 0]
        if ahead:
            self.go_to(min(ahead) if direction > 0 else max(ahead))

    def reset(self) -> None:
        self.marks, self._began = [], None

    def play(self, run: Run | None) -> None:
        """From the frame on show; None stops."""
        self._began, self._played = None, self.frame
        if run and (count := len(run.steps)) > 1:
            times = np.arange(count) / UNTIMED_FPS if run.times_s is None else run.times_s
            self._times = times - times[0]
            self._began = monotonic() - self._times[min(self.frame, count - 1)]

    def advance(self) -> None:
        """Show the frame that is due, skipping any that drawing had no time for.

        Moving by hand stops the play.
        """
        if self._began is None or self.frame != self._played:
            self._began = None
            return
        times = self._times
        now = (monotonic() - self._began) % (times[-1] * len(times) / (len(times) - 1))
        self._played = int(np.searchsorted(times, now, side="right")) - 1
        self.go_to(self._played)
