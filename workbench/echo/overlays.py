"""Take what the scanner drew over the scan out of it: text, ticks, logos, ECG traces and colour flow."""

import numpy as np
from scipy import ndimage

from workbench.echo.footprint import Footprint
from workbench.echo.resample import Resampler, sector_mask
from workbench.echo.sector import Sector
from workbench.echo.tint import find_tint
from workbench.errors import InputError

COLOURED = 18
"""Chroma levels off the tissue's colour, beyond what compression and GIF palettes cause."""


class Cleaner:
    """Learns a clip's overlays from a few frames, then turns each frame into clean polar grey."""

    def __init__(self, survey: np.ndarray, sector: Sector, footprint: Footprint) -> None:
        """`survey`: uint8 (frames, 3, rows, columns) of luma, blue chroma and red chroma."""
        self._resample = Resampler(sector, _scanned_box(sector, footprint, survey.shape[2:]))
        inside = self._resample.inside
        self._black = footprint.black
        self._tint = find_tint(np.concatenate(list(survey[:, :, inside][..., ::7]), axis=1))
        # The widest stroke of text or a trace, in pixels.
        stroke = 2 * max(round(2.2 * footprint.cell[0]), 2) + 1
        self._halo = 2 * max(round(stroke / 6), 1) + 1

        coloured = np.stack([self._tint.departure(frame) > COLOURED for frame in survey]) & inside
        if coloured.mean(axis=0)[inside].mean() > 0.6:
            raise InputError("not ultrasound: the image is in full colour")
        self._flow = _colour_flow(coloured, survey, stroke)
        lettering = find_lettering(survey[:, 0], self._black, stroke)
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
        luma, hidden = frame[0], self._static
        coloured = (self._tint.departure(frame) > COLOURED) & self._resample.inside
        if coloured.any():
            luma = luma * ~(coloured & self._flow)
            # Chroma is stored coarsely, so the rim of a coloured line is bright but grey.
            hidden = hidden | _widen(coloured & ~self._flow, self._halo)
        grey = (self._resample.filling(luma, hidden) - self._black) * self._tint.gain
        return np.rint(grey * (255 / (255 - self._black))).clip(0, 255).astype(np.uint8)


def find_lettering(frames: np.ndarray, black: float, stroke: int) -> np.ndarray:
    """bool (rows, columns): thin marks that stay put in uint8 (frames, rows, columns).

    Tissue can be thin and still too, but then so is the tissue around it, and its edges are soft.
    """
    low, high = frames.min(axis=0), frames.max(axis=0)
    usual = frames.mean(axis=0, dtype=np.float32).astype(np.uint8)
    motion = (high - low).astype(np.int16)
    contrast = ndimage.white_tophat(low, stroke).astype(np.int16)
    # Saturated tissue has a thin core that never dims, but in the average frame it is broad.
    is_mark = (
        (contrast > 30) & (ndimage.white_tophat(usual, stroke) > 0.4 * contrast) & (motion < 0.4 * contrast)
    )

    around_motion = ndimage.grey_closing(motion, stroke)
    over_motion = around_motion > 3 * motion + 20
    over_black = ndimage.grey_opening(high, stroke) < black + 6
    step = max(stroke // 5 * 2 + 1, 3)
    is_crisp = ndimage.morphological_gradient(usual, step) > 0.75 * np.maximum(contrast, 160)
    seeds = is_mark & (over_motion | (over_black & (contrast > 50)) | (is_crisp & (contrast > 120)))

    dark_contrast = ndimage.black_tophat(high, stroke)
    return seeds | (is_crisp & (dark_contrast > 150) & (motion < 40))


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


def _scanned_box(sector: Sector, footprint: Footprint, shape: tuple[int, ...]) -> np.ndarray:
    """bool (rows, columns). Screens cut a sector along rows and columns, and may put text beyond the cut."""
    rows, columns = np.rint(footprint.to_cells(*np.indices(shape))).astype(int)
    tissue = footprint.patches[rows, columns] & sector_mask(sector, shape)
    box = np.zeros(shape, bool)
    for extent in ndimage.find_objects(tissue.astype(np.uint8)):
        box[extent] = True
    return box
