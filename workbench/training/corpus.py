"""Simulated training clips, kept on disk in shards so that training can stop and resume."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sample_data.echo import simulate
from sample_data.echo.probe import BEAMS, CM_PER_PIXEL
from workbench.api.scanning import watched
from workbench.core.digests import own_code
from workbench.core.filters import resize
from workbench.echo.sector import DEPTHS
from workbench.export.files import new_file
from workbench.io.datasets import list_clips, measurements_in
from workbench.training.own_clips import own_items
from workbench.training.processes import first_goes_first
from workbench.training.recipe import Recipe

STILL_FRAMES = 2
CLIP_FRAMES = 28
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
    """uint8 (clips, frames, *TISSUE_GRID)."""
    mitral_opening: torch.Tensor
    """(clips, frames) from 0 to 1; NaN where it is not known."""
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
        "mitral_opening": np.stack([clip.mitral_opening for clip in clips]),
        "extent": np.array([[np.multiply(s.radii, CM_PER_PIXEL), s.angles] for s in sectors], np.float32),
    }


def _write_shard(path: Path, seed: int, shard: int, frames: int) -> None:
    with new_file(path, overwrite=True) as partial:
        np.savez(partial, allow_pickle=False, **_simulate_shard(seed, shard, frames))


def simulate_shards(folder: Path, clips: int, frames: int, seed: int) -> list[Path]:
    """The files of at least `clips` clips of `frames` frames; those that `folder` lacks are made first."""
    count = -(-clips // (_SHARD_FRAMES // frames))
    # Named by the simulator's source, so that shards of another simulator are not used.
    simulator = own_code("sample_data/echo")[:8]
    paths = [folder / f"{simulator}_seed{seed}_frames{frames}_{shard:03}.npz" for shard in range(count)]
    with first_goes_first():
        jobs = [(path, seed, shard, frames) for shard, path in enumerate(paths) if not path.exists()]
        if len(jobs) == 1:
            _write_shard(*jobs[0])
        elif jobs:
            with ProcessPoolExecutor(None, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
                list(watched(pool.map(_write_shard, *zip(*jobs, strict=True)), "Simulating", len(jobs)))
    return paths


def joined(parts: Iterable[Mapping[str, Any]], device: torch.device) -> Corpus:
    moved = [{name: torch.as_tensor(array, device=device) for name, array in part.items()} for part in parts]
    return Corpus(**{name: torch.cat([part[name] for part in moved]) for name in moved[0]})


def load_corpus(folder: Path, clips: int, frames: int, seed: int, device: torch.device) -> Corpus:
    def read(path: Path) -> dict[str, np.ndarray]:
        with np.load(path) as stored:
            return dict(stored)

    return joined(map(read, simulate_shards(folder, clips, frames, seed)), device)


def corpus_for(recipe: Recipe, frames: int, device: torch.device, labelled: bool = False) -> Corpus:
    """The simulated clips and the user's own, which are repeated until they are about as many."""
    own = None
    # First, so that a bad label is refused before minutes of simulation.
    if recipe.data is not None:
        split = recipe.split or ("train" if measurements_in(recipe.data) else None)
        own = own_items(list_clips(recipe.data, split, recipe.labels), frames, labelled)
        if not recipe.clips:
            return joined([own], device)
    simulated = load_corpus(recipe.corpus, recipe.clips, frames, recipe.seed, device)
    if own is None:
        return simulated
    return joined([vars(simulated), *[own] * max(1, len(simulated.frames) // len(own["frames"]))], device)
