"""Training of the landmark model."""

from typing import NamedTuple

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from sample_data.echo.probe import BEAMS
from workbench.core.filters import resize
from workbench.core.model_store import load_model, read_model
from workbench.echo.networks.landmark_net import (
    LandmarkNet,
    LandmarkOutput,
    cell_centres,
    centre_of_mass,
    heatmaps,
)
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.samplers import diffuse
from workbench.echo.sector import DEPTHS, GRID, LINES
from workbench.training.corpus import CLIP_FRAMES, STILL_FRAMES, Corpus, corpus_for, load_corpus
from workbench.training.fit import fit
from workbench.training.looks import Look, degrade
from workbench.training.losses import agreement_loss, caliper_loss, tissue_loss, to_cm
from workbench.training.recipe import Recipe
from workbench.training.scans import ScanPool
from workbench.training.views import View

_STILLS_PER_CLIP = 24
_SCANS_PER_PAIR = 16
_AGREEMENT_WEIGHT = 6.0
_TARGET_WIDTH = (3.2, 8.0)
"""Standard deviation of the target heatmaps, in depths and lines."""


def _target_heatmaps(points: torch.Tensor) -> torch.Tensor:
    depth, line = (
        (-0.5 * ((centres - points[..., axis, None]) / _TARGET_WIDTH[axis]) ** 2)
        .clamp(min=-30)
        .softmax(dim=-1)
        for axis, centres in enumerate(cell_centres(points.device))
    )
    return depth[..., None] * line[..., None, :]


class _Examples(NamedTuple):
    images: torch.Tensor
    """(batch, *GRID)."""
    points: torch.Tensor
    tissue: torch.Tensor
    extent: torch.Tensor
    mirrored: torch.Tensor


def _stills(corpus: Corpus, count: int) -> _Examples:
    clip, frame = (torch.randint(size, (count,)) for size in corpus.frames.shape[:2])
    view = View.draw(count)
    images = Look.draw(count)(view.images(corpus.frames[clip, frame], (DEPTHS, BEAMS)))
    return _Examples(
        degrade(resize(images, GRID, "area")),
        view.points(corpus.landmarks[clip, frame]),
        view.labels(corpus.tissue[clip, frame]),
        view.extent(corpus.extent[clip]),
        view.mirrored,
    )


def _supervised_losses(output: LandmarkOutput, examples: _Examples) -> dict[str, torch.Tensor]:
    long_axis, points = examples.points[:, 0, 0].isfinite(), examples.points.nan_to_num()
    in_view = long_axis & ((points[:, 1:3] > 0) & (points[:, 1:3] < LINES - 1)).flatten(1).all(dim=1)
    weight = in_view / in_view.sum().clamp(min=1)
    surprise = -output.heatmap_logits.flatten(2).log_softmax(dim=-1) * _target_heatmaps(points).flatten(2)
    found = to_cm(centre_of_mass(heatmaps(output.heatmap_logits)), examples.extent)
    view = torch.stack([long_axis, examples.mirrored], dim=1).float()
    view_weight = torch.stack([torch.ones_like(weight), long_axis.float()], dim=1)
    return {
        "heatmap": weight @ surprise.sum(dim=-1).mean(dim=1),
        "calipers": weight @ caliper_loss(found, to_cm(points, examples.extent)),
        "tissue": 2 * tissue_loss(output.tissue_logits, examples.tissue),
        "view": binary_cross_entropy_with_logits(output.view_logits, view, view_weight),
    }


def train_landmarks(recipe: Recipe, device: torch.device, prior: str | None = None) -> None:
    """With `prior`, the model also learns to read that prior's samples as it reads the full frames."""
    corpus = corpus_for(recipe, STILL_FRAMES, device, labelled=True)
    torch.manual_seed(recipe.seed)
    network = (
        read_model(recipe.init, LandmarkNet) if recipe.init else LandmarkNet([24, 48, 80, 128], [1, 1, 2])
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    pairs = recipe.batch // 2
    if prior:
        sampler = load_model(prior, LinePrior, device)
        clips = load_corpus(
            recipe.corpus, max(1, -(-recipe.clips // _STILLS_PER_CLIP)), CLIP_FRAMES, recipe.seed, device
        )
        pool = ScanPool(clips, _SCANS_PER_PAIR * pairs)

    def losses() -> dict[str, torch.Tensor]:
        stills = _stills(corpus, recipe.batch)
        if not prior:
            return _supervised_losses(network(stills.images), stills)
        scans = pool.advance(sampler, pairs)
        samples = diffuse(sampler, scans.condition, torch.randn_like(scans.condition.mean), steps=2)
        full = (
            resize(scans.images, GRID, "area"),
            scans.landmarks,
            scans.tissue,
            scans.extent,
            scans.mirrored,
        )
        examples = _Examples(*(torch.cat([one, other]) for one, other in zip(stills, full, strict=True)))
        output = network(torch.cat([examples.images, samples]))
        labelled = LandmarkOutput(*(part[:-pairs] for part in output))
        agreement = agreement_loss(output.heatmap_logits[-pairs:], labelled.heatmap_logits[-pairs:], scans)
        return _supervised_losses(labelled, examples) | {"agreement": _AGREEMENT_WEIGHT * agreement}

    fit(network, losses, recipe)
