"""Simulated echo clips with exact landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from sample_data.echo.display import display
from sample_data.echo.echoes import Echoes
from sample_data.echo.long_axis import LongAxisHeart
from sample_data.echo.other_views import ApicalHeart, HiddenVentricle, NoHeart, ShortAxisHeart
from sample_data.echo.probe import CM_PER_PIXEL, Probe
from sample_data.echo.rhythm import Phase, draw_phases
from workbench.echo.recording import Recording

VIEWS: dict[str, type[LongAxisHeart | ShortAxisHeart | ApicalHeart | NoHeart]] = {
    "plax": LongAxisHeart,
    "psax": ShortAxisHeart,
    "apical": ApicalHeart,
    "hidden": HiddenVentricle,
    "none": NoHeart,
}
TISSUE_GRID = (64, 32)
_BLOOM_CM = 0.085j * np.array([-1, 1, -1, -1])
"""Calipers go on the visible border: the pulse spreads an echo this far into the darker side, on average."""


@dataclass(frozen=True, eq=False)
class SimulatedClip:
    recording: Recording
    landmarks: np.ndarray
    """(frames, 4, 2) depth and line of the calipers, nearest the probe first; NaN outside the long axis."""
    tissue: np.ndarray
    """uint8 (frames, *TISSUE_GRID) of `Tissue` values."""


def simulate(
    seed: int | Sequence[int], frames: int = 100, view: str = "plax", fps: float | None = None
) -> SimulatedClip:
    """One random patient on one random scanner. Without `fps`, the rate is random too."""
    rng = np.random.default_rng(seed)
    heart = VIEWS[view](rng)
    probe = Probe(rng, heart.anterior_extent)
    echoes = Echoes(rng, probe)
    # A generator each, so that the patient and scanner do not depend on the clip's length.
    rhythm_rng, display_rng = rng.spawn(2)
    times_s = np.arange(frames) / (fps or float(np.exp(rng.uniform(np.log(22), np.log(62)))))
    at_rest = heart.scene(Phase()).anchors

    power, landmarks, tissues = [], [], []
    for time_s, phase in zip(times_s, draw_phases(rhythm_rng, times_s), strict=True):
        scene = heart.scene(phase)
        tissue = probe.paint(scene.outlines, time_s)
        coordinates = probe.tissue_coordinates(scene.anchors, at_rest, time_s)
        power.append(echoes.power(tissue, coordinates, float(phase.contraction), float(time_s)))
        landmarks.append(probe.to_grid(probe.place(scene.landmarks + _BLOOM_CM, time_s)))
        rows, columns = np.floor_divide(tissue.shape, TISSUE_GRID)
        tissues.append(tissue[rows // 2 :: rows, columns // 2 :: columns].copy())

    sector = probe.sector
    recording = Recording(
        frames=display(display_rng, torch.stack(power), probe, times_s),
        sector=sector,
        shape=(int(sector.radii[1]) + 1, int(2 * sector.apex[1]) + 1),
        times_s=times_s,
        cm_per_pixel=(CM_PER_PIXEL, CM_PER_PIXEL),
        notes=("Simulated data.",),
    )
    return SimulatedClip(recording, np.array(landmarks, np.float32), np.stack(tissues))
