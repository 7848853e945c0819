"""How well the prior's moments and draws match the full frame."""

import torch
from torch.nn.functional import avg_pool2d, smooth_l1_loss

from workbench.core.filters import resize
from workbench.echo.networks.close_up_net import FINEST, at_finest
from workbench.echo.networks.line_prior import Condition, LinePrior
from workbench.echo.networks.recurrent_prior import PURE_NOISE, Moments, RecurrentPrior
from workbench.echo.sector import DEPTHS, GRID, LINES
from workbench.training.scans import Frames

_IMAGE_WEIGHT = 12.0


def wall_weights(landmarks: torch.Tensor) -> torch.Tensor:
    """(batch, *GRID): 1, rising around the calipers."""
    points = landmarks.nan_to_num(-1e3)
    depth, line = (
        (-0.5 * ((torch.linspace(0, size, cells) - points[..., axis, None]) / width) ** 2)
        .clamp(min=-20)
        .exp()
        for axis, (size, cells, width) in enumerate(zip((DEPTHS, LINES), GRID, (12, 26), strict=True))
    )
    return 1 + 3 * depth.mT @ line


def image_losses(
    moments: Moments | Condition, truth: torch.Tensor, frames: Frames
) -> dict[str, torch.Tensor]:
    """The mean by its error, and the deviation by its Gaussian likelihood."""
    unit = truth.square().mean(dim=(1, 2), keepdim=True).sqrt() + 0.02
    error = smooth_l1_loss(moments.mean / unit, truth / unit, reduction="none", beta=0.2)
    residual = (truth - moments.mean.detach()) / moments.deviation
    return {
        "mean": _IMAGE_WEIGHT * (error * wall_weights(frames.landmarks)).mean(),
        "deviation": 0.3 * (0.5 * residual.square() + moments.deviation.log()).mean(),
    }


def grain_loss(moments: Moments, truth: torch.Tensor, frames: Frames) -> torch.Tensor:
    """The Gaussian likelihood of the speckle that is finer than GRID."""
    speckle = resize((at_finest(frames.images) - resize(truth, FINEST)).square(), GRID, "area")
    grain = moments.grain.square() * truth + 1e-5
    return 0.03 * (speckle / grain + grain.log()).mean()


def denoising_loss(network: LinePrior, condition: Condition, truth: torch.Tensor) -> torch.Tensor:
    clean = ((truth - condition.mean) / condition.deviation).detach().clamp(-6, 6)
    sigma = (0.3 + 0.9 * torch.randn(len(clean))).exp()
    spread = sigma[:, None, None]
    denoised = network.denoise(clean + spread * torch.randn_like(clean), sigma, condition)
    return ((denoised - clean).square() * (1 + spread**-2)).mean()


def ranked_score(first: torch.Tensor, second: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """The continuous ranked probability score, from two draws. The true distribution alone minimises it."""
    return ((first - truth).abs() + (second - truth).abs() - 0.98 * (first - second).abs()) / 2


def _aspects(residuals: torch.Tensor) -> list[torch.Tensor]:
    """Pixels, patches and differences at each scale. Scored together, they fix how pixels covary."""
    aspects = []
    for size in (1, 2, 4, 8, 16):
        pooled = size**0.5 * avg_pool2d(residuals, size)
        aspects += [pooled, pooled.diff(dim=1), pooled.diff(dim=2)]
    return aspects


def drawing_loss(
    network: RecurrentPrior, moments: Moments, truth: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """With two images (2, batch / 2, *GRID) for each scan of the first half, drawn from pure noise."""
    mean, deviation = moments.mean.detach(), moments.deviation.detach()
    clean, half = ((truth - mean) / deviation).clamp(-6, 6), len(mean) // 2
    sigma = torch.where(torch.arange(len(mean)) < half, PURE_NOISE, (0.2 + torch.randn(len(mean))).exp())
    noisy = clean + sigma[:, None, None] * torch.randn(clean.shape)
    noisy, sigma, told, edges = (
        torch.cat([each, each]) for each in (noisy, sigma, *network.guidance(moments))
    )
    draws = network.redraw(noisy, sigma, torch.randn(noisy.shape), told, edges)
    pairs = zip(_aspects(draws), _aspects(clean), strict=True)
    scores = [ranked_score(*both.unflatten(0, (2, -1)), true).mean() for both, true in pairs]  # type: ignore[call-arg]
    return 0.2 * torch.stack(scores).sum(), (mean + deviation * draws.unflatten(0, (2, -1)))[:, :half]
