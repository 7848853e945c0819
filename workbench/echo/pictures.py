"""An echo run as it is shown: the fan, its calipers and its M-mode."""

import numpy as np
import scipy  # loads scipy.ndimage only when it is used

from workbench.core.pictures import NO_STROKES, Pictures
from workbench.core.step import Belief
from workbench.echo.fan import Fan
from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS, LINES
from workbench.echo.step import EchoRun, EchoStep

_M_MODE_REACH = np.linspace(-0.9, 1.9, 224)
"""Where the M-mode is sampled, in lengths of the caliper from its near end."""
_OPEN_PIXELS, _ARM_PIXELS = 4, 11
"""Of the screen: a caliper's arms start and end this far from its point, which leaves the border in sight."""


def _on_grid(frame: np.ndarray) -> np.ndarray:
    """A scanner's own (depths, lines) as (DEPTHS, LINES), by the nearest sample."""
    if frame.shape == (DEPTHS, LINES):
        return frame
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(frame.shape, (DEPTHS, LINES), strict=True)
    )
    return frame[np.ix_(rows, columns)]


def _open_crosses(centres: np.ndarray, along: np.ndarray) -> np.ndarray:
    """(4 x centres, 2, 2). `along` is one arm's direction, as long as a pixel of the screen."""
    across = np.array([-along[1], along[0]])
    arms = np.array([across, -across, along, -along])[:, None] * np.array([[_OPEN_PIXELS], [_ARM_PIXELS]])
    return (centres[:, None, None] + arms).reshape(-1, 2, 2)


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

    def marks(self, step: EchoStep, reference: bool, screen_pixel: float = 1.0) -> np.ndarray:
        """The cavity's diameter, and then two arms across it and two along it for each caliper."""
        points = step.reference_points if reference else step.points
        if (step.reference_problem if reference else step.problem) or not np.isfinite(points).all():
            return NO_STROKES
        ends = self.fan.to_canvas(points)
        along = (ends[2] - ends[1]) * screen_pixel / (np.hypot(*(ends[2] - ends[1])) + 1e-9)
        diameter = ends[1:3] + np.outer([_OPEN_PIXELS, -_OPEN_PIXELS], along)
        return np.concatenate([diameter[None], _open_crosses(ends, along)])

    def guesses(self, step: EchoStep, screen_pixel: float) -> np.ndarray:
        """Slanted and unjoined, so that they do not pass for a measurement."""
        if not (step.reference_problem and np.isfinite(step.reference_points).all()):
            return NO_STROKES
        return _open_crosses(self.fan.to_canvas(step.reference_points), np.full(2, screen_pixel / 2))

    def caption(self, step: EchoStep, reference: bool) -> str:
        if problem := step.reference_problem if reference else step.problem:
            return f"Not measured: {problem}"
        if step.settings.has_own_task:
            return ""
        values, digits = step.reference if reference else step.estimate, 2 if self.unit == "cm" else 0
        names = ("Distance" if step.settings.calipers else "LVID", "IVS", "LVPW")
        known = [(name, value) for name, value in zip(names, values, strict=True) if np.isfinite(value)]
        return ", ".join(f"{name} {value:.{digits}f} {self.unit}" for name, value in known)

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
        images = (
            run.beliefs.read(at, samples=False).mean if run.is_live else self._recording.frames[at]
            for at in frames
        )
        return np.stack(
            [scipy.ndimage.map_coordinates(_on_grid(image), places, order=1) for image in images], 1
        ), walls
