"""Loss terms that both models share."""

import torch
from torch.nn.functional import cross_entropy, normalize

from sample_data.echo.shapes import Tissue
from workbench.core.device import constant
from workbench.echo.window import centres

_MERGED = {
    Tissue.FREE_WALL: Tissue.SURROUNDINGS,
    Tissue.FLUID: Tissue.SURROUNDINGS,
    Tissue.FAT: Tissue.SURROUNDINGS,
    Tissue.CHORDA: Tissue.LEFT_VENTRICLE,
    Tissue.PAPILLARY: Tissue.LEFT_VENTRICLE,
    Tissue.TRABECULA: Tissue.RIGHT_VENTRICLE,
    Tissue.CUSP: Tissue.AORTA,
    Tissue.RV_LINING: Tissue.SEPTUM,
    Tissue.SEPTAL_LINING: Tissue.SEPTUM,
    Tissue.SEPTAL_STRIPE: Tissue.SEPTUM,
    Tissue.WALL_LINING: Tissue.POSTERIOR_WALL,
    Tissue.WALL_STRIPE: Tissue.POSTERIOR_WALL,
    Tissue.SEPTAL_BAND: Tissue.RIGHT_VENTRICLE,
    Tissue.WALL_TRABECULA: Tissue.LEFT_VENTRICLE,
    Tissue.LUNG: Tissue.SURROUNDINGS,
}
# Standard deviations of the target heatmaps, where each axis runs from -1 to 1: about 0.2 by 0.4 cm.
OVERVIEW_TARGET = (0.025, 0.0625)
CLOSE_UP_TARGET = (0.028, 0.08)
_USUAL_LVID_CM, _SMALL_LVID_CM = 4.0, 2.0
_IGNORED = -100
_CLASS_OF = (*(int(_MERGED.get(tissue, tissue)) for tissue in Tissue), *[_IGNORED] * (256 - len(Tissue)))


def tissue_loss(logits: torch.Tensor, tissue: torch.Tensor) -> torch.Tensor:
    """Segmentation as a side task; chordae and papillary muscle count as cavity, as they do for calipers.

    `tissue` (batch, rows, columns) may be finer than the logits by whole factors.
    """
    rows, columns = (size // cells for size, cells in zip(tissue.shape[1:], logits.shape[2:], strict=True))
    classes = constant(_CLASS_OF, tissue.device)[tissue[:, rows // 2 :: rows, columns // 2 :: columns]]
    return cross_entropy(logits, classes, ignore_index=_IGNORED, reduction="none").mean()


def length_errors(found: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
    """(batch, 3) signed errors of IVS, LVID and LVPW, from two sets of (batch, 4, 2) calipers in cm.

    Lengths are taken along the true calipers. Plain distances are met as well by calipers in the wrong
    order, and training settles there.
    """
    direction = normalize(true[:, 3:] - true[:, :1], dim=-1)
    return ((found - true).diff(dim=1) * direction).sum(dim=-1)


def caliper_loss(found: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
    """(batch,): mostly the error of LVID, with those of the walls and of the points themselves."""
    septum, cavity, wall = length_errors(found, true).abs().unbind(1)
    # LVID is judged in percent, and a loss in cm reads small ventricles too wide.
    cavity = cavity * _USUAL_LVID_CM / (true[:, 2] - true[:, 1]).norm(dim=-1).clamp(min=_SMALL_LVID_CM)
    lengths = 1.5 * cavity + 0.5 * (septum + wall)
    return lengths + 0.5 * (found - true).norm(dim=-1).mean(dim=1)


def heatmap_loss(logits: torch.Tensor, points: torch.Tensor, widths: tuple[float, float]) -> torch.Tensor:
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
