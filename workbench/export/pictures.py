"""A recording as it is shown: the fan for echo, and the image itself for MRI."""

from typing import Protocol

import numpy as np
from scipy.ndimage import map_coordinates

from workbench.core.run import Run
from workbench.core.step import Belief, Step
from workbench.echo.fan import Fan
from workbench.echo.recording import Recording
from workbench.mri.kspace import KSpace, white_level
from workbench.mri.region import parse_region

ESTIMATE_COLOUR, CALIPER_COLOUR, LINE_COLOUR = "#0072b2", "#56b4e9", "#e69f00"
SERIES_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999999")
"""Okabe and Ito's colours, which readers with colour blindness can tell apart."""
_SPECTRUM_DECADES = 4
_M_MODE_REACH = np.linspace(-0.9, 1.9, 224)
"""Where the M-mode is sampled, in lengths of the caliper from its near end."""


class Pictures(Protocol):
    """Pictures are float32 of `shape` in 0..255. Strokes are (n, 2, 2): two ends, each a row and a column."""

    shape: tuple[int, ...]
    pixel_size: tuple[float, float]
    unit: str

    def render(self, image: np.ndarray) -> np.ndarray:
        """One of a belief's images."""

    def full(self, frame: int) -> np.ndarray: ...

    def acquired(self, frame: int, lines: np.ndarray) -> np.ndarray:
        """What the frame's lines hold, and nothing else."""

    def rays(self, lines: np.ndarray) -> np.ndarray: ...

    def marks(self, step: Step, reference: bool) -> np.ndarray:
        """Strokes for the calipers or the region."""


class EchoPictures(Fan):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        self._frames, self.unit = recording.frames, recording.unit
        self.pixel_size = (self.unit_per_pixel, self.unit_per_pixel)

    def full(self, frame: int) -> np.ndarray:
        return self.render(self._frames[frame])

    def acquired(self, frame: int, lines: np.ndarray) -> np.ndarray:
        # Each line is drawn three wide, since one would be thinner than a pixel of the screen.
        shown, values = np.zeros_like(self._frames[frame]), self._frames[frame][:, lines]
        for shift in (-1, 1, 0):
            shown[:, (np.flatnonzero(lines) + shift).clip(0, len(lines) - 1)] = values
        return self.render(shown)

    def marks(self, step: Step, reference: bool) -> np.ndarray:
        points = getattr(step, "reference_points" if reference else "points")
        if step.problem or not np.isfinite(points).all():
            return np.empty((0, 2, 2))
        ends = self.to_canvas(points)
        chord = ends[2] - ends[1]
        tick = 12 * np.array([-chord[1], chord[0]]) / (np.hypot(*chord) + 1e-9)
        return np.array([ends[1:3], *((end - tick, end + tick) for end in ends)])


class MriPictures:
    def __init__(self, scan: KSpace, index: int | None) -> None:
        self._cine, self.shape = scan.cine(index), tuple(scan.shape)
        self._white = white_level(self._cine)
        self.pixel_size, self.unit = scan.cm_per_pixel or (1.0, 1.0), "cm" if scan.cm_per_pixel else "px"

    def render(self, image: np.ndarray) -> np.ndarray:
        return image.astype(np.float32)

    def full(self, frame: int) -> np.ndarray:
        return np.minimum(np.abs(self._cine[frame]) * np.float32(255 / self._white), 255)

    def acquired(self, frame: int, lines: np.ndarray) -> np.ndarray:
        return log_spectrum(self._cine[frame]) * lines[:, None]

    def rays(self, lines: np.ndarray) -> np.ndarray:
        """Ticks beside k-space, since strokes across it would hide the lines."""
        ends = np.broadcast_arrays(np.flatnonzero(lines)[:, None], np.array([0, 0.04]) * self.shape[1])
        return np.stack(ends, axis=-1)

    def marks(self, step: Step, reference: bool) -> np.ndarray:
        if step.settings.region is None:
            return np.empty((0, 2, 2))
        cells = np.argwhere(parse_region(step.settings.region, (self.shape[0], self.shape[1])))
        (top, left), (bottom, right) = cells[0] - 0.5, cells[-1] + 0.5
        corners = np.array([(top, left), (top, right), (bottom, right), (bottom, left)])
        return np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)


def log_spectrum(image: np.ndarray) -> np.ndarray:
    """The centred k-space of one image, as float32 in 0..255 over four decades."""
    size = np.abs(np.fft.fftshift(np.fft.fft2(image)))
    decades = np.log10(size / (size.max() or 1) + 10.0**-_SPECTRUM_DECADES)
    return (255 * (1 + decades / _SPECTRUM_DECADES)).astype(np.float32)


def pictures_of(recording: Recording | KSpace, index: int | None = None) -> Pictures:
    """`index` is an MRI scan's slice."""
    return MriPictures(recording, index) if isinstance(recording, KSpace) else EchoPictures(recording)


def saliency_overlay(run: Run, pictures: Pictures, belief: Belief) -> np.ndarray:
    """In 0..1. Saliency spans decades, and its root shows more than the peak.

    On MRI it fills the region and is kept faint; for a whole image it would only repeat the uncertainty.
    """
    strength = 0.0 if run.shows_error else 0.35 if isinstance(run.recording, KSpace) else 1.0
    return strength * np.sqrt(pictures.render(belief.saliency))


def m_mode(run: Run, frames: range) -> tuple[np.ndarray, np.ndarray]:
    """The full scan along one fixed line, (places, frames), and where the estimated calipers lie on it.

    For echo the line runs through the frames' median calipers; for MRI, down the middle of the region.
    The calipers are (frames, 2) places, NaN where there are none.
    """
    recording, steps = run.recording, run.steps[frames.start : frames.stop]
    walls = np.full((len(steps), 2), np.nan)
    if isinstance(recording, KSpace):
        column = int(np.argwhere(parse_region(run.settings.region, recording.shape))[:, 1].mean())
        return np.abs(recording.cine(run.settings.slice)[frames.start : frames.stop, :, column]).T, walls
    sector = recording.sector
    points = np.array([step.points[1:3] for step in steps]).reshape(-1, 2, 2)
    ends = np.stack(sector.to_plane(points[..., 0], points[..., 1]), axis=-1)
    trusted = np.array([not step.problem for step in steps], bool) & np.isfinite(ends).all(axis=(1, 2))
    if not trusted.any():
        return recording.frames[frames.start : frames.stop, :, recording.line_count // 2].T, walls
    near, far = np.median(ends[trusted], axis=0)
    places = sector.from_plane(*(near + _M_MODE_REACH[:, None] * (far - near)).T)
    along = (ends[trusted] - near) @ (far - near) / np.square(far - near).sum()
    walls[trusted] = np.interp(along, _M_MODE_REACH, np.arange(len(_M_MODE_REACH)))
    return np.stack([map_coordinates(recording.frames[frame], places, order=1) for frame in frames], 1), walls
