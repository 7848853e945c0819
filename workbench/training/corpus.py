"""Simulated training clips, kept on disk in shards so that training can stop and resume."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from rich.progress import track

from sample_data.echo import simulate
from sample_data.echo.probe import BEAMS, CM_PER_PIXEL
from workbench.echo.sector import DEPTHS
from workbench.filters import resize

_SHARD_FRAMES = 1400
_VIEW_CYCLE = ("plax",) * 43 + ("psax",) * 3 + ("hidden",) * 2 + ("apical", "none")
_STILLS_FPS = 4.5
"""Slow enough that consecutive stills fall on different parts of the beat."""


@dataclass(frozen=True)
class Corpus:
    frames: torch.Tensor
    """uint8 (clips, frames, depths, beams)."""
    landmarks: torch.Tensor
    """(clips, frames, 4, 2) depth and line."""
    tissue: torch.Tensor
    """uint8 (clips, frames, 64, 32)."""
    extent: torch.Tensor
    """(clips, 2, 2): near and far radius in cm, then left and right angle."""


def _simulate_shard(seed: int, shard: int, frames: int) -> dict[str, np.ndarray]:
    # Seeds of three numbers never meet the single-number seeds of the evaluation clips.
    clips = [
        simulate((seed + 1, shard + 1, index + 1), frames, _VIEW_CYCLE[index % len(_VIEW_CYCLE)], fps)
        for index, fps in enumerate([_STILLS_FPS if frames < 4 else None] * (_SHARD_FRAMES // frames))
    ]
    images = [resize(torch.from_numpy(c.recording.frames).float(), (DEPTHS, BEAMS), "area") for c in clips]
    sectors = [clip.recording.sector for clip in clips]
    return {
        "frames": torch.stack(images).round().byte().numpy(),
        "landmarks": np.stack([clip.landmarks for clip in clips]),
        "tissue": np.stack([clip.tissue for clip in clips]),
        "extent": np.array([[np.multiply(s.radii, CM_PER_PIXEL), s.angles] for s in sectors], np.float32),
    }


def load_corpus(folder: Path, clips: int, frames: int, seed: int) -> Corpus:
    """At least `clips` clips of `frames` frames; shards that `folder` lacks are simulated first."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = []
    for shard in track(range(-(-clips // (_SHARD_FRAMES // frames))), "Simulating"):
        path = folder / f"seed{seed}_frames{frames}_{shard:03}.npz"
        if not path.exists():
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, allow_pickle=False, **_simulate_shard(seed, shard, frames))
            partial.replace(path)
        with np.load(path) as stored:
            shards.append({name: torch.from_numpy(array) for name, array in stored.items()})
    return Corpus(**{name: torch.cat([shard[name] for shard in shards]) for name in shards[0]})
