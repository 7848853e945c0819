"""From the frames of a screen to a `Recording`: survey a few frames, then resample them all in turn."""

from contextlib import suppress

import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.recording import Recording
from workbench.echo.resample import sector_mask
from workbench.echo.sector import DEPTHS, LINES, Sector
from workbench.io.clip import Clip
from workbench.io.limits import require_frames
from workbench.io.screen.footprint import NoSector
from workbench.io.screen.overlays import Cleaner
from workbench.io.survey import Survey

# A user's sector may be this many times as deep or wide as the image, which bounds the resampling work.
LARGEST_SECTOR = 3


def to_recording(
    clip: Clip, limit: int | None, sector: Sector | None = None, panel: int | None = None
) -> Recording:
    """The first `limit` frames. `sector`, in pixels of the file, replaces the one that would be found.

    `panel` picks one of several scans on the screen, as in `Hints`.
    """
    require_frames(clip.count)
    frames = np.zeros((min(clip.count, limit or clip.count), DEPTHS, LINES), np.uint8)
    if sector is None and clip.polar:
        return _from_polar(clip, frames)
    survey = Survey(clip, panel=sector or panel)
    window, notes = survey.window, survey.layout.notes + clip.notes
    if sector is None:
        found = survey.sector()
        sector, cleaner = window.to_file(found), Cleaner(survey.frames, found, survey.footprint)
    else:
        _require_usable(sector, window.size)
        cleaner = Cleaner(survey.frames, window.from_file(sector), survey.footprint, _imaged(survey))
        notes += ("The user set the sector.",)

    decoded = blanked = 0
    for image in clip.frames(range(len(frames))):
        frame = window.cut(image)
        if survey.cards.is_card(frame[0]):
            blanked += 1
        else:
            frames[decoded] = cleaner.to_polar(decoded, frame)
        decoded += 1

    erased = cleaner.erase_text(frames[:decoded])
    notes += cleaner.notes
    if blanked:
        notes += (
            f"{blanked} of the frames show no scan (a title card or a black screen) and are left blank.",
        )
    times_s = clip.times_s
    if decoded < len(frames):
        # Which frames went missing is not known, so the times no longer line up.
        times_s = None
        notes += (f"Only {decoded} of {len(frames)} frames could be decoded, so the frames have no times.",)
    return Recording(
        frames=frames[:decoded],
        sector=sector,
        shape=(window.size[1], window.size[0]),
        times_s=None if times_s is None else times_s[:decoded],
        cm_per_pixel=survey.layout.cm_per_pixel,
        doppler=cleaner.doppler,
        notes=notes,
        erased=erased,
    )


def to_grid(polar: Image.Image) -> np.ndarray:
    """A picture of any number of depths and lines to uint8 (DEPTHS, LINES)."""
    return np.asarray(polar.resize((LINES, DEPTHS), Image.Resampling.BILINEAR))


def _from_polar(clip: Clip, frames: np.ndarray) -> Recording:
    assert clip.polar and clip.layout.sector
    for index, image in enumerate(clip.polar(range(len(frames)))):
        frames[index] = to_grid(image)
    columns, rows = next(clip.frames([0])).size
    return Recording(
        frames=frames,
        sector=clip.layout.sector,
        shape=(rows, columns),
        times_s=None if clip.times_s is None else clip.times_s[: len(frames)],
        cm_per_pixel=clip.layout.cm_per_pixel,
        notes=(
            *clip.layout.notes,
            *clip.notes,
            "The file's polar frames are used as they are, overlays and all.",
        ),
    )


def _imaged(survey: Survey) -> np.ndarray:
    """bool (rows, columns) of the window: where the scan may be. Text around it enters no sector."""
    shape = survey.frames.shape[2:]
    imaged = survey.footprint.hull(shape)
    with suppress(NoSector):
        imaged = imaged | sector_mask(survey.sector(), shape)
    return imaged


def _require_usable(sector: Sector, size: tuple[int, int]) -> None:
    (left, right), (near, far) = sector.angles, sector.radii
    is_ordered = -np.pi / 2 <= left < right <= np.pi / 2 and 0 <= near < far and 0.1 < sector.aspect < 10
    if not (is_ordered and np.isfinite([*sector.apex, far]).all()):
        raise InputError("the sector needs a left edge before its right, and a near radius below its far one")
    if max(far - near, far * (right - left)) > LARGEST_SECTOR * np.hypot(*size):
        raise InputError("the sector is far larger than the image")
