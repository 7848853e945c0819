"""An echo run as it is shown: the fan, its calipers and its M-mode."""

import numpy as np
from scipy.ndimage import map_coordinates

from workbench.core.pictures import NO_STROKES, Pictures
from workbench.core.step import Belief
from workbench.echo.fan import Fan
from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS, LINES
from workbench.echo.step import EchoRun, EchoStep

_M_MODE_REACH = np.linspace(-0.9, 1.9, 224)
"""Where the M-mode is sampled, in lengths of the caliper from its near end."""
_TICK_PIXELS = 12


def _on_grid(frame: np.ndarray) -> np.ndarray:
    """A scanner's own (depths, lines) as (DEPTHS, LINES), by the nearest sample."""
    if frame.shape == (DEPTHS, LINES):
        return frame
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(frame.shape, (DEPTHS, LINES), strict=True)
    )
    return frame[np.ix_(rows, columns)]


class EchoPictures(Pictures):
    acquired_title, marks_title, lines_cross_image = "Acquired lines", "Calipers", True

    def __init__(self, recording: Recording) -> None:
        self.fan, self._recording = Fan(recording), recording
        self.shape, self.unit = (self.fan.shape[0], self.fan.shape[1]), recording.unit
        self.pixel_size = (self.fan.unit_per_pixel, self.fan.unit_per_pixel)

    def render(self, image: np.ndarray) -> np.ndarray:
        return self.fan.render(_on_grid(image))

    def full(self, frame: int) -> np.ndarray:
        return self.render(self._recording.frames[frame])

    def acquired(self, frame: int, lines: np.ndarray, belief: Belief) -> np.ndarray:
        values = self._recording.frames[frame][:, lines] if belief.acquired is None else 255 * belief.acquired
        shown = np.zeros((len(values), len(lines)), np.float32)
        # Each line is drawn about three columns wide, since one would be thinner than a pixel of the screen.
        reach = round(len(lines) / LINES)
        for shift in (*range(-reach, reach + 1), 0):
            shown[:, (np.flatnonzero(lines) + shift).clip(0, len(lines) - 1)] = values
        return self.render(shown)

    def rays(self, lines: np.ndarray) -> np.ndarray:
        return self.fan.rays(lines)

    def marks(self, step: EchoStep, reference: bool) -> np.ndarray:
        points = step.reference_points if reference else step.points
        if (step.reference_problem if reference else step.problem) or not np.isfinite(points).all():
            return NO_STROKES
        ends = self.fan.to_canvas(points)
        chord = ends[2] - ends[1]
        tick = _TICK_PIXELS * np.array([-chord[1], chord[0]]) / (np.hypot(*chord) + 1e-9)
        return np.array([ends[1:3], *((end - tick, end + tick) for end in ends)])

    def m_mode(self, run: EchoRun, frames: range) -> tuple[np.ndarray, np.ndarray]:
        """The line runs through the frames' median calipers."""
        sector, steps = self._recording.sector, run.steps[frames.start : frames.stop]
        walls = np.full((len(steps), 2), np.nan)
        points = np.array([step.points[1:3] for step in steps]).reshape(-1, 2, 2)
        ends = np.stack(sector.to_plane(points[..., 0], points[..., 1]), axis=-1)
        trusted = np.array([not step.problem for step in steps], bool) & np.isfinite(ends).all(axis=(1, 2))
        places = np.arange(DEPTHS), np.full(DEPTHS, LINES // 2)
        if trusted.any():
            near, far = np.median(ends[trusted], axis=0)
            places = sector.from_plane(*(near + _M_MODE_REACH[:, None] * (far - near)).T)
            along = (ends[trusted] - near) @ (far - near) / np.square(far - near).sum()
            walls[trusted] = np.interp(along, _M_MODE_REACH, np.arange(len(_M_MODE_REACH)))
        images = (run.beliefs[at].mean if run.is_live else self._recording.frames[at] for at in frames)
        return np.stack([map_coordinates(_on_grid(image), places, order=1) for image in images], 1), walls
