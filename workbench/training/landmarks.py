"""Training of the landmark model."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from sample_data.echo.probe import BEAMS
from workbench.device import choose_device
from workbench.echo.sector import DEPTHS, LINES
from workbench.filters import blur_matrix, resize
from workbench.models.landmark_net import INPUT_GRID, LandmarkNet, cell_centres, centre_of_mass, heatmaps
from workbench.models.store import read_model
from workbench.training.augment import Augmentation, chance, uniform
from workbench.training.corpus import load_corpus
from workbench.training.fit import Recipe, fit
from workbench.training.losses import caliper_loss, tissue_loss, to_cm

_TARGET_WIDTH = (3.2, 8.0)
"""Standard deviation of the target heatmaps, in depths and lines."""


def _degrade(images: torch.Tensor) -> torch.Tensor:
    """Blur as in posterior samples, edge enhancement, haze, noise, and patches that drop out."""
    batch = len(images)
    soft = blur_matrix(INPUT_GRID[0], float(uniform(0.5, 1.4))) @ images
    soft = soft @ blur_matrix(INPUT_GRID[1], float(uniform(0.6, 2.2))).T
    blurred = chance(0.45, batch, 1, 1) * resize(uniform(0.2, 1.6, batch, 1, 6), INPUT_GRID).clamp(max=1)
    sharpened = chance(0.2, batch, 1, 1) * uniform(0, 1.5, batch, 1, 1)
    images = torch.lerp(images, soft, blurred - sharpened).clamp(0, 1)
    haze = resize(uniform(-0.05, 0.3, batch, 4, 3).clamp(min=0), INPUT_GRID) * chance(0.25, batch, 1, 1)
    images = images + haze * (1 - images) * (images.amax(dim=1, keepdim=True) > 0)
    dropout = resize(torch.randn(batch, 10, 8), INPUT_GRID, "bicubic").sub(1.0).clamp(0, 0.8)
    images = images * (1 - dropout * chance(0.3, batch, 1, 1))
    return images + uniform(0, 0.025, batch, 1, 1) * chance(0.3, batch, 1, 1) * torch.randn_like(images)


def _target_heatmaps(points: torch.Tensor) -> torch.Tensor:
    depth, line = (
        (-0.5 * ((centres - points[..., axis, None]) / _TARGET_WIDTH[axis]) ** 2)
        .clamp(min=-30)
        .softmax(dim=-1)
        for axis, centres in enumerate(cell_centres(points.device))
    )
    return depth[..., None] * line[..., None, :]


def train_landmarks(recipe: Recipe) -> None:
    device = choose_device(recipe.device)
    corpus = load_corpus(recipe.corpus, recipe.clips, 2, recipe.seed)
    torch.manual_seed(recipe.seed)
    network = (
        read_model(recipe.init, LandmarkNet) if recipe.init else LandmarkNet([24, 48, 80, 128], [1, 1, 2])
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def losses() -> dict[str, torch.Tensor]:
        clip, frame = (torch.randint(count, (recipe.batch,)) for count in corpus.frames.shape[:2])
        change = Augmentation.draw(recipe.batch)
        images = resize(change.images(corpus.frames[clip, frame], (DEPTHS, BEAMS)), INPUT_GRID, "area")
        output = network(_degrade(images).to(device))
        points = change.points(corpus.landmarks[clip, frame]).to(device)
        extent = change.extent(corpus.extent[clip]).to(device)

        long_axis = points[:, 0, 0].isfinite()
        points = points.nan_to_num()
        in_view = long_axis & ((points[:, 1:3] > 0) & (points[:, 1:3] < LINES - 1)).flatten(1).all(dim=1)
        weight = in_view / in_view.sum().clamp(min=1)
        surprise = -output.heatmap_logits.flatten(2).log_softmax(dim=-1) * _target_heatmaps(points).flatten(2)
        found = to_cm(centre_of_mass(heatmaps(output.heatmap_logits)), extent)
        view = torch.stack([long_axis, change.mirrored.to(device)], dim=1).float()
        view_weight = torch.stack([torch.ones_like(weight), long_axis.float()], dim=1)
        return {
            "heatmap": weight @ surprise.sum(dim=-1).mean(dim=1),
            "calipers": weight @ caliper_loss(found, to_cm(points, extent)),
            "tissue": 2 * tissue_loss(output.tissue_logits, change.labels(corpus.tissue[clip, frame])),
            "view": binary_cross_entropy_with_logits(output.view_logits, view, view_weight),
        }

    fit(network, losses, recipe)
