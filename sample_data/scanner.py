"""The echo simulator as a live scanner: an example of what `linewise run module:name` takes."""

import numpy as np

from sample_data.echo import simulate


class SimulatedScanner:
    """One simulated patient, scanned for as long as lines are asked for."""

    notes = ("Simulated data.",)

    def __init__(self, seed: int = 32, fps: float = 30.0) -> None:
        recording = simulate(seed, frames=120, fps=fps).recording
        self._frames, self._fps, self._count = recording.frames, fps, 0
        self.shape = recording.frames.shape[1:]
        self.angles = recording.sector.angles
        self.depth_cm = tuple(radius * recording.unit_per_pixel for radius in recording.sector.radii)

    def acquire(self, lines: np.ndarray) -> tuple[np.ndarray, float]:
        """The next frame's `lines`, as (depths, K) in 0..1, and its time in seconds."""
        frame, time_s = self._frames[self._count % len(self._frames)], self._count / self._fps
        self._count += 1
        return frame[:, lines] / 255, time_s
