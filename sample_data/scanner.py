"""The echo simulator as a live scanner: an example of what `linewise run module:name` takes."""

import numpy as np

from sample_data.echo.simulator import stream


class SimulatedScanner:
    """One simulated patient, scanned for as long as lines are asked for. No frame is kept or repeated."""

    notes = ("Simulated data.",)

    def __init__(self, seed: int = 10072, fps: float = 30.0) -> None:
        recording, self._frames = stream(seed, fps=fps)
        self.shape = recording.frames.shape[1:]
        self.angles = recording.sector.angles
        self.depth_cm = tuple(radius * recording.unit_per_pixel for radius in recording.sector.radii)

    def acquire(self, lines: np.ndarray) -> tuple[np.ndarray, float]:
        """The next frame's `lines`, as (depths, K) in 0..1, and its time in seconds."""
        frame = next(self._frames)
        return frame.pixels[:, lines] / 255, frame.time_s
