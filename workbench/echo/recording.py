"""A fully sampled sequence: what every reader returns and what the loop scans."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench.core.errors import InputError
from workbench.core.modality import Modality
from workbench.core.timing import UNTIMED_FPS, mean_rate
from workbench.echo.continuity import Continuity, find_continuity
from workbench.echo.sector import Sector

PLAYBACK_TIMES = "Frame times are the video's, which may not play at the speed of the acquisition."
"""Saved runs hold this note word for word, and it is how they tell a video's clock from a scanner's."""
_USER_SCALE, _USER_RATE = "The user set the scale", "The user set the rate"
_LACKS_SCALE = re.compile(r"(, so| and) lengths are in pixels(?=\.$)")
_LACKS_TIMES = re.compile(r", so the frames have no times(?=\.$)")
_ABOUT_TIMING = re.compile(r"timing|timestamps|^Frame times ")
_DEPTH_LIMITS_CM = (0.1, 100)
"""Of the whole scan: from less than a mouse's heart to more than any probe reaches."""
_FPS_LIMITS = (0.01, 100_000)
"""From one frame in a long triggered study to beyond plane-wave imaging."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Holds no header text, file name or pixel from outside the sector, so it is safe to export."""

    frames: np.ndarray
    """uint8 (frames, depths, lines) on the polar grid; 0 where the screen cut the sector off."""
    sector: Sector
    shape: tuple[int, int]
    """Rows and columns of the input file."""
    times_s: np.ndarray | None = None
    """(frames,) seconds from the first frame; None where the file does not give the acquisition's timing."""
    cm_per_pixel: tuple[float, float] | None = None
    """Height and width of an input pixel; None without a trustworthy scale."""
    doppler: np.ndarray | None = None
    """bool (depths, lines): where colour flow covers the tissue at some time; None for plain B-mode."""
    notes: tuple[str, ...] = ()
    """What the reader assumed, a sentence each. Those that a scale or a rate has outdated are dropped."""
    erased: np.ndarray | None = None
    """bool, like `frames`: where text was filled in; None if there was none."""

    def __post_init__(self) -> None:
        notes = list(self.notes)
        if is_single := len(self.frames) == 1:
            notes = [note for note in notes if not _ABOUT_TIMING.search(note)]
        needs_no_times = is_single or self.times_s is not None
        for met, lack in ((self.cm_per_pixel is not None, _LACKS_SCALE), (needs_no_times, _LACKS_TIMES)):
            if met:
                notes = [lack.sub("", note) for note in notes]
        for latest, outdated in ((_USER_SCALE, (_USER_SCALE,)), (_USER_RATE, (_USER_RATE, "Frame times "))):
            if given := [note for note in notes if note.startswith(latest)]:
                notes = [note for note in notes if note == given[-1] or not note.startswith(outdated)]
        object.__setattr__(self, "notes", tuple(dict.fromkeys(notes)))

    @property
    def modality(self) -> Modality:
        # Imported here, since the modality is built on this module.
        from workbench.echo.modality import ECHO

        return ECHO

    @property
    def frame_count(self) -> int:
        return len(self.frames)

    @property
    def line_count(self) -> int:
        return self.frames.shape[-1]

    @property
    def fps(self) -> float | None:
        return mean_rate(self.times_s)

    @property
    def timed_by_playback(self) -> bool:
        """Whether `times_s` is a video's clock, which may run slower or faster than the scanner's did."""
        return self.times_s is not None and PLAYBACK_TIMES in self.notes

    @cached_property
    def continuity(self) -> Continuity:
        # A user's scale is of the view that is measured, so giving one must not change which that is.
        has_scale = self.cm_per_pixel is not None and not any(
            note.startswith(_USER_SCALE) for note in self.notes
        )
        return find_continuity(self.frames, self.fps or UNTIMED_FPS, has_scale)

    @property
    def typical_frame(self) -> int:
        """The middle one of those that show the view that is measured."""
        shown = np.flatnonzero(~(self.continuity.other_view | self.continuity.held))
        return int(shown[len(shown) // 2]) if len(shown) else 0

    @property
    def unit(self) -> str:
        return "px" if self.cm_per_pixel is None else "cm"

    @property
    def unit_per_pixel(self) -> float:
        """The height of an input pixel in `unit`."""
        return 1.0 if self.cm_per_pixel is None else self.cm_per_pixel[0]

    def calibrated(self, cm_per_pixel: float | None = None, fps: float | None = None) -> "Recording":
        """With the user's own scale (a pixel's height) or acquisition rate in place of the file's."""
        near, far = self.sector.radii
        scales = tuple(depth / (far - near) for depth in _DEPTH_LIMITS_CM)
        given = (("cm_per_pixel", cm_per_pixel, scales), ("fps", fps, _FPS_LIMITS))
        for name, value, (least, most) in given:
            if value is not None and not least <= value <= most:
                raise InputError(
                    f"`{name}` must be a positive number from {least:.3g} to {most:.6g}, not {value}"
                )
        result = self
        if cm_per_pixel is not None:
            scale = (cm_per_pixel, cm_per_pixel * self.sector.aspect)
            note = f"{_USER_SCALE} to {cm_per_pixel:.4g} cm a pixel."
            result = replace(result, cm_per_pixel=scale, notes=(*result.notes, note))
        if fps is not None:
            note = f"{_USER_RATE} to {fps:g} frames a second."
            result = replace(result, times_s=np.arange(len(self.frames)) / fps, notes=(*result.notes, note))
        return result
