"""Simulated training clips, kept on disk in shards so that training can stop and resume."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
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
from workbench.training.processes import first_goes_first, process_count
from workbench.training.recipe import Recipe

STILL_FRAMES = 2
CLIP_FRAMES = 84
"""Two or three beats."""
_SHARD_FRAMES = 420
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
    count: torch.Tensor
    """() how many of the clips have arrived."""
    awaited: list[Path] = field(default_factory=list)
    """Shards that are still being simulated."""
    simulation: list[Future[None]] = field(default_factory=list)

    def draw(self, count: int) -> torch.Tensor:
        """(count,) random clips."""
        return torch.randint(2**40, (count,)) % self.count

    def add(self, part: Mapping[str, Any]) -> None:
        first = int(self.count)
        for name, array in part.items():
            getattr(self, name)[first : first + len(array)] = torch.as_tensor(array)
        self.count.add_(len(part["frames"]))

    def take_in(self) -> None:
        """Add the next shard, if it is ready."""
        if self.simulation and self.simulation[0].done():
            self.simulation.pop(0).result()
        if self.awaited and self.awaited[0].exists():
            self.add(_read_shard(self.awaited.pop(0)))


def _clips_a_shard(frames: int) -> int:
    return -(-_SHARD_FRAMES // frames)


def _simulate_shard(seed: int, shard: int, frames: int) -> dict[str, np.ndarray]:
    size = _clips_a_shard(frames)
    # Seeds of three numbers never meet the single-number seeds of the evaluation clips.
    clips = [
        simulate(
            (seed + 1, shard + 1, index + 1),
            frames,
            _VIEW_CYCLE[(shard * size + index) % len(_VIEW_CYCLE)],
            fps,
        )
        for index, fps in enumerate([_STILLS_FPS if frames < 4 else None] * size)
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
    # Another training on the same corpus may have got here first.
    if not path.exists():
        with new_file(path, overwrite=True) as partial:
            np.savez(partial, allow_pickle=False, **_simulate_shard(seed, shard, frames))


def _read_shard(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as stored:
        return dict(stored)


def _shard_paths(recipe: Recipe, frames: int) -> list[Path]:
    # Named by the simulator's source, so that shards of another simulator are not used.
    name = f"{own_code('sample_data/echo')[:8]}_seed{recipe.seed}_frames{frames}"
    return [
        recipe.corpus / f"{name}_{shard:03}.npz"
        for shard in range(-(-recipe.clips // _clips_a_shard(frames)))
    ]


@contextmanager
def _simulating(paths: list[Path], seed: int, frames: int) -> Iterator[list[Future[None]]]:
    """The missing shards, in order, on as many cores as torch may use."""
    jobs = [(path, seed, shard, frames) for shard, path in enumerate(paths) if not path.exists()]
    if len(jobs) == 1:
        _write_shard(*jobs.pop())
    pool = ProcessPoolExecutor(torch.get_num_threads(), get_context("spawn"), torch.set_num_threads, (1,))
    try:
        yield [pool.submit(_write_shard, *job) for job in jobs]
    finally:
        pool.shutdown(cancel_futures=True)


def corpus_of(part: Mapping[str, Any], device: torch.device, room: int | None = None) -> Corpus:
    """The clips of `part`, in a corpus with `room` for this many in all."""
    arrays = {
        name: torch.as_tensor(array).new_zeros(room or len(array), *array.shape[1:], device=device)
        for name, array in part.items()
    }
    corpus = Corpus(**arrays, count=torch.zeros((), dtype=torch.long, device=device))  # type: ignore[arg-type]
    corpus.add(part)
    return corpus


@contextmanager
def corpus_for(recipe: Recipe, frames: int, device: torch.device, labelled: bool = False) -> Iterator[Corpus]:
    """The user's clips, repeated until they are half of all, then the simulated ones.

    A GPU would stand idle for most of the time, so it trains while the processor goes on simulating.
    """
    own: list[Mapping[str, Any]] = []
    # First, so that a bad label is refused before minutes of simulation.
    if recipe.data is not None:
        split = recipe.split or ("train" if measurements_in(recipe.data) else None)
        own = [own_items(list_clips(recipe.data, split, recipe.labels), frames, labelled)]
    paths = _shard_paths(recipe, frames)
    simulated = len(paths) * _clips_a_shard(frames)
    own *= max(1, simulated // len(own[0]["frames"])) if own else 0
    streamed = device.type == "cuda" and not own and process_count() == 1
    with ExitStack() as stack:
        with first_goes_first():
            simulation = stack.enter_context(_simulating(paths, recipe.seed, frames))
            for job in watched(simulation[: 1 if streamed else None], "Simulating"):
                job.result()
        parts = chain(own, map(_read_shard, paths[: 1 if streamed else None]))
        corpus = corpus_of(next(parts), device, simulated + sum(len(part["frames"]) for part in own))
        for part in parts:
            corpus.add(part)
        yield replace(corpus, awaited=paths[1:], simulation=simulation) if streamed else corpus
