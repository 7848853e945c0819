"""Reconstructions from a few lines, with their true calipers, as examples for the landmark model.

They teach it to read what the loop will show it. They come from every kind of policy, and each is held to the
simulator's truth, never to the model's reading of the full frame.
"""

from typing import cast

import torch

from sample_data.echo.simulator import TISSUE_GRID
from workbench.core.filters import resize
from workbench.core.model_store import load_model
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.networks.recurrent_prior import RecurrentPrior
from workbench.echo.sector import LINES
from workbench.training.corpus import STILL_FRAMES, Corpus
from workbench.training.prior import Prior, imitated_weights, observe, shown_to_task
from workbench.training.scans import Frames, ScanPool

_SCANS = 30
_STRIDE = 3
"""Frames from one kept reconstruction to the next, since neighbours are too alike."""
_HASTE = 3
"""Scans end this much sooner than in the prior's training, so that more of them are seen."""


def _next_reconstructions(prior: Prior, pool: ScanPool) -> Frames:
    for _ in range(_STRIDE):
        frames, mask = pool.advance()
        moments, memory, _ = observe(prior, pool.memory, frames, mask)
        pool.memory.become(memory)
        pool.score(imitated_weights(frames.landmarks), moments.deviation)
    return frames._replace(images=shown_to_task(moments.mean, frames, mask))


def _as_stills(scanned: list[Frames]) -> dict[str, torch.Tensor]:
    """The fields of a `Corpus`, in which no view is mirrored."""
    images, points, tissue = (torch.stack(field, dim=1) for field in list(zip(*scanned, strict=True))[:3])
    sector, mirrored = scanned[0].sector, scanned[0].mirrored
    extent = torch.stack([torch.cat(sector.radii, dim=1), torch.cat(sector.angles, dim=1)], dim=1)  # type: ignore[arg-type]
    images[mirrored], tissue[mirrored] = images[mirrored].flip(-1), tissue[mirrored].flip(-1)
    points[mirrored, ..., 1], extent[mirrored, 1] = (
        LINES - 1 - points[mirrored, ..., 1],
        extent[mirrored, 1].flip(-1),
    )
    return {
        "frames": (255 * images.clamp(0, 1)).round().byte(),
        "landmarks": points,
        "tissue": resize(tissue.float(), TISSUE_GRID, "nearest").byte(),
        "mitral_opening": torch.full(points.shape[:2], torch.nan),
        "extent": extent,
    }


@torch.no_grad()
def reconstructed_stills(prior_name: str, clips: Corpus, count: int) -> list[dict[str, torch.Tensor]]:
    """Parts of a corpus that hold at least `count` items in all, from scans of these `clips`."""
    device, parts = clips.frames.device, []
    prior = cast(Prior, load_model(prior_name, (LinePrior, RecurrentPrior), device))
    with device:
        pool = ScanPool(clips, _SCANS)
        for _ in range(0, count, _SCANS):
            pool.turn_over(_HASTE * _STRIDE * STILL_FRAMES)
            parts.append(_as_stills([_next_reconstructions(prior, pool) for _ in range(STILL_FRAMES)]))
    return parts
