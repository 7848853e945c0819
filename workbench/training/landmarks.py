"""Training of the landmark model: its overview and its close-up, side by side on the same frames."""

from typing import NamedTuple

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from workbench.core.device import constant
from workbench.core.model_store import read_model
from workbench.echo.networks.close_up_net import (
    CLOSE_UP_GRID,
    FINEST,
    CascadeNet,
    CloseUpNet,
    calipers_in_line,
)
from workbench.echo.networks.landmark_net import (
    LandmarkNet,
    LandmarkOutput,
    centre_of_mass,
    heatmaps,
)
from workbench.echo.sector import DEPTHS, LINES, Sector
from workbench.echo.window import Window, in_plane
from workbench.training.chance import uniform
from workbench.training.corpus import STILL_FRAMES, Corpus, corpus_for
from workbench.training.fit import fit
from workbench.training.looks import Look, degrade
from workbench.training.losses import (
    CLOSE_UP_TARGET,
    OVERVIEW_TARGET,
    caliper_loss,
    heatmap_loss,
    tissue_loss,
)
from workbench.training.recipe import Recipe
from workbench.training.views import View

_OVERVIEW = {"widths": [16, 40, 72, 112], "blocks": [1, 1, 2]}
_CLOSE_UP = {"widths": [24, 48, 96, 128], "blocks": [1, 2, 2]}
_MIRRORED_SHARE = 0.2
"""A mirrored clip is flipped before it is measured, so the overview need only recognise one."""
_AIM_ERROR = (0.1, 0.135)
"""How far each end of a window's aim is off, in spans, down and across. It is more than the overview errs
by, so that the close-up reads the picture and does not echo its aim."""
_SHUT_VALVE_ODDS = 2.0
"""End-diastole and end-systole, where the measurements are made, both have the mitral valve shut."""


class _Examples(NamedTuple):
    images: torch.Tensor
    """(batch, *FINEST)."""
    points: torch.Tensor
    """(batch, 4, 2) depths and lines; 0 outside the long axis."""
    tissue: torch.Tensor
    opening: torch.Tensor
    sector: Sector
    """In cm. It undoes the mirroring, since its angles then run from right to left."""
    long_axis: torch.Tensor
    mirrored: torch.Tensor

    @property
    def weight(self) -> torch.Tensor:
        """(batch,) to average over the examples whose cavity is in view."""
        cavity = self.points[:, 1:3]
        in_view = self.long_axis & ((cavity > 0) & (cavity < LINES - 1)).flatten(1).all(dim=1)
        return in_view / in_view.sum().clamp(min=1)


def stills(corpus: Corpus, odds: torch.Tensor, count: int) -> _Examples:
    """`odds` (clips * frames,) say how often each frame is drawn."""
    ladder, frames = odds.cumsum(dim=0), corpus.frames.shape[1]
    chosen = torch.searchsorted(ladder, (1 - torch.rand(count)) * ladder[-1])
    at = chosen // frames, chosen % frames
    view = View.draw(count, _MIRRORED_SHARE)
    points, sector = view.points(corpus.landmarks[at]), view.sector(corpus.extent[at[0]])
    images = view.images(corpus.frames[at], FINEST)
    return _Examples(
        images=degrade(Look.draw(count)(images)),
        points=points.nan_to_num(),
        tissue=view.labels(corpus.tissue[at], corpus.tissue.shape[2:]),
        opening=corpus.mitral_opening[at],
        sector=sector,
        long_axis=points[:, 0, 0].isfinite(),
        mirrored=view.mirrored,
    )


def _overview_losses(output: LandmarkOutput, found: torch.Tensor, examples: _Examples) -> torch.Tensor:
    points = (2 * examples.points + 1) / constant((DEPTHS, LINES), found.device) - 1
    placing = heatmap_loss(output.heatmap_logits, points, OVERVIEW_TARGET)
    placing = placing + caliper_loss(found, in_plane(examples.sector, examples.points))
    view = torch.stack([examples.long_axis, examples.mirrored], dim=1).float()
    view_weight = torch.stack([torch.ones_like(placing), view[:, 0]], dim=1)
    tissue = tissue_loss(output.tissue_logits, examples.tissue)
    judging = binary_cross_entropy_with_logits(output.view_logits, view, view_weight)
    return examples.weight @ placing + 2 * (tissue + judging)


def _aimed_badly(ends: torch.Tensor) -> Window:
    """Windows near these outer calipers (batch, 2, 2): most a little off, and some far off."""
    count = len(ends)
    span = ends[:, 1] - ends[:, 0]
    axes = torch.stack([span, torch.stack([-span[:, 1], span[:, 0]], dim=1)], dim=1)
    errors = torch.randn(count, 2, 2) * constant(_AIM_ERROR, ends.device)
    errors[..., 1] += 0.7 * _AIM_ERROR[1] * torch.randn(count, 1)
    return Window.around(ends + (uniform(0.4, 1.7, count, 1, 1) * errors) @ axes)


def _close_up_losses(
    network: CloseUpNet, guess: torch.Tensor, examples: _Examples
) -> dict[str, torch.Tensor]:
    """`guess` (batch, 4, 2) is the overview's, and aims the window where there is no ventricle to aim at."""
    true = in_plane(examples.sector, examples.points)
    window = _aimed_badly(torch.where(examples.long_axis[:, None, None], true, guess)[:, ::3])
    output = network(examples.images, examples.sector, window)
    found = window.to_plane(calipers_in_line(heatmaps(output.heatmap_logits)))
    tissue = window.cut(examples.tissue.float(), examples.sector, CLOSE_UP_GRID, "nearest").long()
    weight, opening = examples.weight, examples.opening
    return {
        "heatmap": weight @ heatmap_loss(output.heatmap_logits, window.from_plane(true), CLOSE_UP_TARGET),
        "calipers": weight @ caliper_loss(found, true),
        "tissue": 2 * tissue_loss(output.tissue_logits, tissue),
        "view": binary_cross_entropy_with_logits(output.long_axis_logit, examples.long_axis.float()),
        "valve": binary_cross_entropy_with_logits(
            output.opening_logit, opening.nan_to_num(), weight * opening.isfinite(), reduction="sum"
        ),
    }


def landmark_losses(network: torch.nn.Module, examples: _Examples) -> dict[str, torch.Tensor]:
    output = (network.overview if isinstance(network, CascadeNet) else network)(examples.images)
    found = in_plane(examples.sector, centre_of_mass(heatmaps(output.heatmap_logits)))
    terms = {"overview": _overview_losses(output, found, examples)}
    if isinstance(network, CascadeNet):
        terms |= _close_up_losses(network.close_up, found.detach(), examples)
    return terms


def train_landmarks(recipe: Recipe, device: torch.device) -> None:
    """On full frames alone, so that it is a fair judge of reconstructions.

    A `recipe.init` that has no close-up is trained as it is.
    """
    torch.manual_seed(recipe.seed)
    network = (
        read_model(recipe.init, (CascadeNet, LandmarkNet))
        if recipe.init
        else CascadeNet(_OVERVIEW, _CLOSE_UP)
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    with corpus_for(recipe, STILL_FRAMES, device, labelled=True) as corpus:

        def losses() -> dict[str, torch.Tensor]:
            arrived = torch.arange(len(corpus.frames))[:, None] < corpus.count
            odds = torch.where(corpus.mitral_opening < 0.1, _SHUT_VALVE_ODDS, 1.0) * arrived
            return landmark_losses(network, stills(corpus, odds.flatten(), recipe.batch))

        fit(network, losses, recipe, static=True, between=corpus.take_in)
