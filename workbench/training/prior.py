"""Training of the line-conditioned diffusion model."""

import torch
from torch.nn.functional import smooth_l1_loss

from workbench.core.device import constant
from workbench.core.filters import resize
from workbench.core.model_store import read_model
from workbench.echo.networks.close_up_net import CascadeNet, calipers_in_line, load_landmarks
from workbench.echo.networks.landmark_net import LandmarkNet, centre_of_mass, heatmaps
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.sector import DEPTHS, GRID, LINES
from workbench.echo.window import Window, in_plane
from workbench.training.corpus import CLIP_FRAMES, corpus_for
from workbench.training.fit import fit
from workbench.training.losses import length_errors, tissue_loss
from workbench.training.recipe import Recipe
from workbench.training.scans import Batch, ScanPool

_SCANS_PER_BATCH = 12


def _wall_weights(landmarks: torch.Tensor) -> torch.Tensor:
    """(batch, *GRID): 1, rising around the calipers."""
    points = landmarks.nan_to_num(-1e3)
    depth, line = (
        (
            -0.5
            * ((torch.linspace(0, size, cells, device=points.device) - points[..., axis, None]) / width) ** 2
        )
        .clamp(min=-20)
        .exp()
        for axis, (size, cells, width) in enumerate(zip((DEPTHS, LINES), GRID, (10, 22), strict=True))
    )
    return 1 + 4 * depth.mT @ line


def _calipers(task: CascadeNet | LandmarkNet, images: torch.Tensor, batch: Batch) -> torch.Tensor:
    """(batch, 4, 2) in cm. A close-up is aimed at the true calipers, and anywhere where there are none."""
    if isinstance(task, LandmarkNet):
        return in_plane(batch.sector, centre_of_mass(heatmaps(task(images).heatmap_logits)))
    ends = batch.landmarks[:, ::3]
    ends = torch.where(ends.isfinite(), ends, constant((0.0, DEPTHS / 2), ends.device)[:, None])
    window = Window.around(in_plane(batch.sector, ends))
    logits = task.close_up(images, batch.sector, window).heatmap_logits
    return window.to_plane(calipers_in_line(heatmaps(logits)))


def _task_loss(task: CascadeNet | LandmarkNet, batch: Batch) -> torch.Tensor:
    """The frozen task should read the posterior mean as it reads the full frame."""
    reconstructions = batch.with_lines(batch.condition.mean)
    found, reference = (_calipers(task, images, batch) for images in (reconstructions, batch.images))
    lengths = length_errors(found, reference).abs() @ constant((0.3, 1.0, 0.3), found.device)
    errors = lengths + 0.2 * (found - reference).norm(dim=-1).mean(dim=1)
    # A scan's first frames cannot be read, and their large errors would drown the rest.
    return (0.5 * (2 * errors).log1p() * batch.landmarks[:, 0, 0].isfinite()).mean()


def train_prior(recipe: Recipe, device: torch.device, task: str | None = None) -> None:
    """With `task`, that landmark model's error on the posterior mean joins the loss."""
    corpus = corpus_for(recipe, CLIP_FRAMES, device)
    torch.manual_seed(recipe.seed)
    network = (
        read_model(recipe.init, LinePrior)
        if recipe.init
        else LinePrior([32, 48, 80, 128], [1, 1, 1], [32, 48])
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    landmark_net = load_landmarks(task, device) if task else None
    pool = ScanPool(corpus, _SCANS_PER_BATCH * recipe.batch)

    def losses() -> dict[str, torch.Tensor]:
        batch = pool.advance(network, recipe.batch)
        condition = batch.condition
        truth = resize(batch.images, GRID, "area")
        error = smooth_l1_loss(condition.mean, truth, reduction="none", beta=0.05)
        residual = (truth - condition.mean.detach()) / condition.deviation
        clean = residual.detach().clamp(-6, 6)
        sigma = (0.3 + 0.9 * torch.randn(recipe.batch)).exp()
        spread = sigma[:, None, None]
        denoised = network.denoise(clean + spread * torch.randn_like(clean), sigma, condition)
        terms = {
            "mean": 50 * (error * _wall_weights(batch.landmarks)).mean(),
            "deviation": 0.3 * (0.5 * residual.square() + condition.deviation.log()).mean(),
            "denoise": ((denoised - clean).square() * (1 + spread**-2)).mean(),
            "tissue": 0.5 * tissue_loss(condition.tissue_logits, batch.tissue),
        }
        if landmark_net is not None:
            terms["task"] = 4 * _task_loss(landmark_net, batch)
        return terms

    fit(network, losses, recipe, frozen=[task])
