"""Take what the scanner drew over the scan out of it: text, ticks, logos, ECG traces and colour flow."""

from dataclasses import replace

import numpy as np
import scipy
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.resample import Resampler, sector_mask
from workbench.echo.sector import Sector
from workbench.io.screen import detector
from workbench.io.screen.flow import find_flow
from workbench.io.screen.footprint import Footprint
from workbench.io.screen.inpaint import inpaint
from workbench.io.screen.lettering import find_lettering
from workbench.io.screen.strokes import Tiling
from workbench.io.screen.text_tracking import TextTracker
from workbench.io.screen.tint import COLOURED, find_tint

FEWEST_PIXELS = 100
MISSES_THE_SCAN = "the sector does not lie on the scan"


class Cleaner:
    """Learns a clip's overlays from a few frames, then turns each frame into clean polar grey."""

    def __init__(
        self, survey: np.ndarray, sector: Sector, footprint: Footprint, imaged: np.ndarray | None = None
    ) -> None:
        """`survey`: uint8 (frames, 3, rows, columns) of luma, blue chroma and red chroma.

        `imaged`: bool (rows, columns), for a sector that may reach beyond the scan; the rest is left black.
        """
        rows, columns = _scanned_box(sector, footprint, survey.shape[2:])
        self._crop = np.s_[..., rows, columns]
        survey = survey[self._crop]
        apex = sector.apex[0] - rows.start, sector.apex[1] - columns.start
        self._resample = Resampler(
            replace(sector, apex=apex), survey.shape[2:], True if imaged is None else imaged[self._crop]
        )
        inside = self._resample.inside
        if inside.sum() < FEWEST_PIXELS:
            raise InputError(MISSES_THE_SCAN)
        self._black = footprint.black
        self._tint = find_tint(np.hstack([frame[:, ::3, ::3][:, inside[::3, ::3]] for frame in survey]))
        # The widest stroke of text or a trace, in pixels.
        stroke = 2 * max(round(2.2 * footprint.cell[0]), 2) + 1
        self._halo = 2 * max(round(stroke / 6), 1) + 1

        coloured = np.stack([self._tint.departure(frame) > COLOURED for frame in survey]) & inside
        if np.count_nonzero(coloured) > 0.6 * len(survey) * inside.sum():
            raise InputError("not ultrasound: the image is in full colour")
        self._flow = _widen(find_flow(survey, coloured, stroke), 2 * stroke + 1)
        lettering = find_lettering(survey[:, 0], inside, self._black, stroke)
        self._static = scipy.ndimage.maximum_filter(lettering, self._halo + 2) & inside

        flow = self._resample(self._flow) > 0.5
        self.doppler = flow if flow.mean() > 0.003 else None
        """bool (depths, lines), or None without colour flow."""
        if self.doppler is None:
            self._flow[:] = False
        self._has_marks = bool(self._static.any())
        self._frames_with_text = 0
        pictures = [self._picture(frame, mask) for frame, mask in zip(survey, coloured, strict=True)]
        self._text = TextTracker(pictures, coloured, Tiling(inside, sector.radii[1] - sector.radii[0]))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the frames so far."""
        count = self._frames_with_text
        findings = {
            "The tinted image was turned to grey.": not self._tint.is_grey,
            "Colour flow hides part of the tissue, and is shown as blood.": self.doppler is not None,
            "Marks that look drawn, such as ticks or traces, were filled in.": self._has_marks,
            f"The text that was found in the sector was filled in, in {count} of the frames. "
            "A length that ends there is withheld.": count > 0,
            "The text detector is not installed, so text may remain.": not detector.is_installed(),
        }
        return tuple(note for note, applies in findings.items() if applies)

    def to_polar(self, index: int, frame: np.ndarray) -> np.ndarray:
        """uint8 (3, rows, columns) to uint8 (depths, lines), with the background at 0. Text is only noted."""
        frame = frame[self._crop]
        luma, hidden = frame[0], self._static
        coloured = (self._tint.departure(frame) > COLOURED) & self._resample.inside
        self._text.watch(index, self._picture(frame, coloured), coloured)
        if coloured.any():
            luma = luma * ~(coloured & self._flow)
            # Chroma is stored coarsely, so the rim of a coloured line is bright but grey.
            drawn = _widen(coloured & ~self._flow, self._halo)
            hidden = hidden | drawn
            self._has_marks |= bool(drawn.any())
        grey = (self._resample.filling(luma, hidden) - self._black) * self._tint.gain
        return np.rint(grey * (255 / (255 - self._black))).clip(0, 255).astype(np.uint8)

    def erase_text(self, frames: np.ndarray) -> np.ndarray | None:
        """In place, in all the frames from `to_polar`, since a later one can reveal faint text in another.

        Returns `Recording.erased`.
        """
        erased = np.zeros(frames.shape, bool)
        for sightings, indices in self._text.frames_by_text(len(frames)).items():
            hidden = np.zeros_like(self._resample.inside)
            for sighting in sightings:
                hidden[sighting.box] |= sighting.pixels
            lost, scans = self._resample(hidden) > 0, [index for index in indices if frames[index].any()]
            if lost.any():
                inpaint(frames, scans, lost, self._resample.covered)
                erased[scans] = lost
                self._frames_with_text += len(scans)
        return erased if self._frames_with_text else None

    def _picture(self, frame: np.ndarray, coloured: np.ndarray) -> np.ndarray:
        """Luma, with drawn colour brighter than any grey: coloured letters can match the tissue's luma."""
        drawn = coloured & ~self._flow
        picture = frame[0].astype(np.int16)
        rows, columns = np.divmod(np.flatnonzero(drawn), drawn.shape[1])
        picture[rows, columns] += 2 * self._tint.departure(frame[:, rows, columns])
        return picture


def _widen(mask: np.ndarray, size: int) -> np.ndarray:
    """Dilation by a square, of only the rows that need it: it runs on every frame."""
    widened = np.zeros_like(mask)
    rows = scipy.ndimage.maximum_filter1d(mask.any(axis=1), size)
    widened[rows] = scipy.ndimage.maximum_filter(mask[rows], size)
    return widened


def _scanned_box(sector: Sector, footprint: Footprint, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """The rows and columns with echoes. Screens cut a sector along those, and may put text beyond the cut."""
    in_line = footprint.patches & footprint.echoes.any(axis=0)
    patches = Image.fromarray(in_line).resize((shape[1], shape[0]), Image.Resampling.NEAREST)
    tissue = np.asarray(patches) & sector_mask(sector, shape)
    if not tissue.any():
        raise InputError(MISSES_THE_SCAN)
    return scipy.ndimage.find_objects(tissue.astype(np.uint8))[0]
