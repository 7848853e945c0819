"""Simulated echo clips with exact landmarks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from sample_data.echo.display import Display
from sample_data.echo.echoes import Echoes
from sample_data.echo.long_axis import LongAxisHeart
from sample_data.echo.other_views import ApicalHeart, HiddenVentricle, NoHeart, ShortAxisHeart
from sample_data.echo.probe import CM_PER_PIXEL, Probe
from sample_data.echo.rhythm import Phase, Rhythm
from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS, LINES

VIEWS: dict[str, type[LongAxisHeart | ShortAxisHeart | ApicalHeart | NoHeart]] = {
    "plax": LongAxisHeart,
    "psax": ShortAxisHeart,
    "apical": ApicalHeart,
    "hidden": HiddenVentricle,
    "none": NoHeart,
}
TISSUE_GRID = (256, 64)
_BLOOM_CM = 1j * np.array([0, 0.06, -0.04, -0.07])
"""Calipers go on the visible border: the pulse spreads an echo this far into the darker side, on average.
A reader keeps to compact muscle, and so takes less of it where a wall is trabeculated."""


@dataclass(frozen=True, eq=False)
class SimulatedClip:
    recording: Recording
    landmarks: np.ndarray
    """(frames, 4, 2) depth and line of the calipers, nearest the probe first; NaN outside the long axis."""
    tissue: np.ndarray
    """uint8 (frames, *TISSUE_GRID) of `Tissue` values."""
    mitral_opening: np.ndarray
    """(frames,) from 0, shut, to 1."""


class SimulatedFrame(NamedTuple):
    """One frame's share of a `SimulatedClip`."""

    pixels: np.ndarray
    time_s: float
    landmarks: np.ndarray
    tissue: np.ndarray
    mitral_opening: float


def stream(
    seed: int | Sequence[int], view: str = "plax", fps: float | None = None
) -> tuple[Recording, Iterator[SimulatedFrame]]:
    """One random patient on one random scanner: a recording with no frames, and frames without end.

    Without `fps`, the rate is random too.
    """
    rng = np.random.default_rng(seed)
    heart = VIEWS[view](rng)
    probe = Probe(rng, heart.anterior_extent, heart.lean)
    echoes = Echoes(rng, probe)
    rhythm_rng, display_rng = rng.spawn(2)
    rate = fps or float(np.exp(rng.uniform(np.log(22), np.log(62))))
    rhythm, display = Rhythm(rhythm_rng), Display(display_rng, probe, rate)
    at_rest = heart.scene(Phase()).anchors

    def frame(time_s: float) -> SimulatedFrame:
        phase = rhythm.phase(time_s)
        scene = heart.scene(phase)
        tissue = probe.paint(scene.outlines, time_s)
        coordinates = probe.tissue_coordinates(scene.anchors, at_rest, time_s)
        rows, columns = np.floor_divide(tissue.shape, TISSUE_GRID)
        return SimulatedFrame(
            pixels=display(echoes.power(tissue, coordinates, phase.contraction, time_s)),
            time_s=time_s,
            landmarks=probe.to_grid(probe.place(scene.landmarks + _BLOOM_CM, time_s)),
            tissue=tissue[rows // 2 :: rows, columns // 2 :: columns].copy(),
            mitral_opening=phase.mitral_opening,
        )

    sector = probe.sector
    recording = Recording(
        frames=np.zeros((0, DEPTHS, LINES), np.uint8),
        sector=sector,
        shape=(int(sector.radii[1]) + 1, int(2 * sector.apex[1]) + 1),
        cm_per_pixel=(CM_PER_PIXEL, CM_PER_PIXEL),
        notes=("Simulated data.",),
    )
    return recording, (frame(index / rate) for index in count())


def simulate(
    seed: int | Sequence[int], frames: int = 100, view: str = "plax", fps: float | None = None
) -> SimulatedClip:
    """The first `frames` frames of `stream`."""
    recording, endless = stream(seed, view, fps)
    pixels, times_s, landmarks, tissue, opening = map(np.array, zip(*islice(endless, frames), strict=True))
    recording = replace(recording, frames=pixels, times_s=times_s)
    return SimulatedClip(recording, landmarks.astype(np.float32), tissue, opening.astype(np.float32))
