"""Take what the scanner drew over the scan out of it: text, ticks, logos, ECG traces and colour flow."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from workbench.core.errors import InputError
from workbench.echo.resample import Resampler, sector_mask
from workbench.echo.sector import Sector
from workbench.io.screen.footprint import Footprint
from workbench.io.screen.lettering import find_lettering
from workbench.io.screen.tint import find_tint

COLOURED = 18
"""Chroma levels off the tissue's colour, beyond what compression and GIF palettes cause."""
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
        self._flow = _colour_flow(coloured, survey, stroke)
        lettering = find_lettering(survey[:, 0], inside, self._black, stroke)
        self._static = ndimage.maximum_filter(lettering, self._halo + 2) & inside

        flow = self._resample(self._flow) > 0.5
        self.doppler = flow if flow.mean() > 0.003 else None
        """bool (depths, lines), or None without colour flow."""
        if self.doppler is None:
            self._flow[:] = False
        findings = {
            "The tinted image was turned to grey.": not self._tint.is_grey,
            "Colour flow hides part of the tissue, and is shown as blood.": self.doppler is not None,
            "Text or traces over the sector were filled in from their surroundings.": (
                self._static.any() or (coloured & ~self._flow).any()
            ),
        }
        self.notes = tuple(note for note, applies in findings.items() if applies)

    def to_polar(self, frame: np.ndarray) -> np.ndarray:
        """uint8 (3, rows, columns) to uint8 (depths, lines), with the background at 0."""
        frame = frame[self._crop]
        luma, hidden = frame[0], self._static
        coloured = (self._tint.departure(frame) > COLOURED) & self._resample.inside
        if coloured.any():
            luma = luma * ~(coloured & self._flow)
            # Chroma is stored coarsely, so the rim of a coloured line is bright but grey.
            hidden = hidden | _widen(coloured & ~self._flow, self._halo)
        grey = (self._resample.filling(luma, hidden) - self._black) * self._tint.gain
        return np.rint(grey * (255 / (255 - self._black))).clip(0, 255).astype(np.uint8)


def _colour_flow(coloured: np.ndarray, survey: np.ndarray, stroke: int) -> np.ndarray:
    """bool (rows, columns). Traces are thin and logos stand still; flow is neither."""
    flow = np.zeros(coloured.shape[1:], bool)
    for frame in coloured:
        if frame.sum() > stroke**2:
            flow |= ndimage.minimum_filter(frame, stroke)
    if len(survey) > 1 and flow.any():
        flow &= np.ptp(survey, axis=0).max(axis=0) > 2 * COLOURED
    return _widen(flow, 2 * stroke + 1)


def _widen(mask: np.ndarray, size: int) -> np.ndarray:
    """Dilation by a square, of only the rows that need it: it runs on every frame."""
    widened = np.zeros_like(mask)
    rows = ndimage.maximum_filter1d(mask.any(axis=1), size)
    widened[rows] = ndimage.maximum_filter(mask[rows], size)
    return widened


def _scanned_box(sector: Sector, footprint: Footprint, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """The rows and columns with echoes. Screens cut a sector along those, and may put text beyond the cut."""
    in_line = footprint.patches & footprint.echoes.any(axis=0)
    patches = Image.fromarray(in_line).resize((shape[1], shape[0]), Image.Resampling.NEAREST)
    tissue = np.asarray(patches) & sector_mask(sector, shape)
    if not tissue.any():
        raise InputError(MISSES_THE_SCAN)
    return ndimage.find_objects(tissue.astype(np.uint8))[0]
