"""Training of the landmark model: its overview and its close-up, side by side on the same frames."""

from typing import NamedTuple

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from workbench.core.device import constant
from workbench.core.filters import resize
from workbench.core.model_store import load_model, read_model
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
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.samplers import diffuse
from workbench.echo.sector import DEPTHS, LINES, Sector
from workbench.echo.window import Window, centres, in_plane
from workbench.training.chance import uniform
from workbench.training.corpus import CLIP_FRAMES, STILL_FRAMES, Corpus, corpus_for, load_corpus
from workbench.training.fit import fit
from workbench.training.looks import Look, degrade
from workbench.training.losses import caliper_loss, tissue_loss
from workbench.training.recipe import Recipe
from workbench.training.scans import ScanPool
from workbench.training.views import View

_OVERVIEW = {"widths": [16, 40, 72, 112], "blocks": [1, 1, 2]}
_CLOSE_UP = {"widths": [24, 48, 96, 128], "blocks": [1, 2, 2]}
_MIRRORED_SHARE = 0.2
"""A mirrored clip is flipped before it is measured, so the overview need only recognise one."""
# Standard deviations of the target heatmaps, where each axis runs from -1 to 1: about 0.2 by 0.4 cm.
_OVERVIEW_TARGET = (0.025, 0.0625)
_CLOSE_UP_TARGET = (0.028, 0.08)
_AIM_ERROR = (0.085, 0.1)
"""How far each end of a window's aim is off, in spans, down and across. It is more than the overview errs
by, so that the close-up reads the picture and does not echo its aim."""
_SHUT_VALVE_ODDS = 1.8
"""End-diastole and end-systole, where the measurements are made, both have the mitral valve shut."""
_STILLS_PER_RECONSTRUCTION = 5
_PATIENTS_PER_CLIP = 35
"""Reconstructions need clips, which take far longer to simulate than stills."""
_SCANS_PER_RECONSTRUCTION = 16
_SAMPLER_STEPS = 2


class _Examples(NamedTuple):
    images: torch.Tensor
    """(batch, *FINEST)."""
    points: torch.Tensor
    """(batch, 4, 2) depths and lines; 0 outside the long axis."""
    tissue: torch.Tensor
    opening: torch.Tensor
    limits: torch.Tensor
    """(batch, 4): near and far radius in cm, then the first and the last line's angle."""
    long_axis: torch.Tensor
    mirrored: torch.Tensor

    @property
    def sector(self) -> Sector:
        """It undoes the mirroring, since its angles then run from right to left."""
        near, far, first, last = self.limits.T[..., None]
        return Sector((0, 0), (first, last), (near, far))

    @property
    def weight(self) -> torch.Tensor:
        """(batch,) to average over the examples whose cavity is in view."""
        cavity = self.points[:, 1:3]
        in_view = self.long_axis & ((cavity > 0) & (cavity < LINES - 1)).flatten(1).all(dim=1)
        return in_view / in_view.sum().clamp(min=1)


def _examples(images: torch.Tensor, points: torch.Tensor, *known: torch.Tensor, sector: Sector) -> _Examples:
    """`points` are NaN outside the long axis. `known` are the tissue, the opening and the mirroring."""
    tissue, opening, mirrored = known
    limits = torch.cat([*sector.radii, *sector.angles], dim=1)  # type: ignore[list-item]
    return _Examples(
        images, points.nan_to_num(), tissue, opening, limits, points[:, 0, 0].isfinite(), mirrored
    )


def stills(corpus: Corpus, odds: torch.Tensor, count: int) -> _Examples:
    """`odds` (clips * frames,) say how often each frame is drawn."""
    chosen, frames = torch.multinomial(odds, count, replacement=True), corpus.frames.shape[1]
    clip, frame = chosen // frames, chosen % frames
    view = View.draw(count, _MIRRORED_SHARE)
    return _examples(
        degrade(Look.draw(count)(view.images(corpus.frames[clip, frame], FINEST))),
        view.points(corpus.landmarks[clip, frame]),
        view.labels(corpus.tissue[clip, frame], corpus.tissue.shape[2:]),
        corpus.mitral_opening[clip, frame],
        view.mirrored,
        sector=view.sector(corpus.extent[clip]),
    )


@torch.no_grad()
def _reconstructions(pool: ScanPool, prior: LinePrior, count: int) -> _Examples:
    """Posterior samples from a few lines, labelled with the truth behind them."""
    scans = pool.advance(prior, count)
    samples = diffuse(prior, scans.condition, torch.randn_like(scans.condition.mean), _SAMPLER_STEPS)
    images = resize(scans.with_lines(samples), FINEST, "area")
    known = scans.tissue, scans.mitral_opening, scans.mirrored
    return _examples(images, scans.landmarks, *known, sector=scans.sector)


def _heatmap_loss(logits: torch.Tensor, points: torch.Tensor, widths: tuple[float, float]) -> torch.Tensor:
    """(batch,) cross-entropy with Gaussians at `points` (batch, 4, 2), whose axes run from -1 to 1."""
    rows, columns = (
        (-0.5 * ((centres(cells, logits.device) - points[..., axis, None]) / widths[axis]) ** 2)
        .log_softmax(dim=-1)
        .clamp(min=-30)
        .exp()
        for axis, cells in enumerate(logits.shape[2:])
    )
    surprise = -logits.flatten(2).log_softmax(dim=-1).reshape(logits.shape)
    return (rows[..., None, :] @ surprise @ columns[..., None]).mean(dim=(1, 2, 3))


def _overview_losses(output: LandmarkOutput, found: torch.Tensor, examples: _Examples) -> torch.Tensor:
    points = (2 * examples.points + 1) / constant((DEPTHS, LINES), found.device) - 1
    placing = _heatmap_loss(output.heatmap_logits, points, _OVERVIEW_TARGET)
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
        "heatmap": weight @ _heatmap_loss(output.heatmap_logits, window.from_plane(true), _CLOSE_UP_TARGET),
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


def train_landmarks(recipe: Recipe, device: torch.device, prior: str | None = None) -> None:
    """With `prior`, some examples are its reconstructions. They too are held to the truth, and never to
    the reading of a full frame. A model that has no close-up, given as `recipe.init`, is trained as it is.
    """
    corpus = corpus_for(recipe, STILL_FRAMES, device, labelled=True)
    torch.manual_seed(recipe.seed)
    network = (
        read_model(recipe.init, (CascadeNet, LandmarkNet))
        if recipe.init
        else CascadeNet(_OVERVIEW, _CLOSE_UP)
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    odds = torch.where(corpus.mitral_opening < 0.1, _SHUT_VALVE_ODDS, 1.0).flatten()
    reconstructed = max(1, recipe.batch // (_STILLS_PER_RECONSTRUCTION + 1)) if prior else 0
    if prior:
        sampler = load_model(prior, LinePrior, device)
        count = max(1, recipe.clips // _PATIENTS_PER_CLIP)
        clips = load_corpus(recipe.corpus, count, CLIP_FRAMES, recipe.seed, device)
        pool = ScanPool(clips, _SCANS_PER_RECONSTRUCTION * reconstructed)

    def losses() -> dict[str, torch.Tensor]:
        examples = stills(corpus, odds, recipe.batch - reconstructed)
        if prior:
            both = zip(examples, _reconstructions(pool, sampler, reconstructed), strict=True)
            examples = _Examples(*map(torch.cat, both))
        return landmark_losses(network, examples)

    fit(network, losses, recipe, frozen=[prior])
