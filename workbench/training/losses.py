"""Loss terms that both models share."""

import torch
from torch.nn.functional import cross_entropy

from sample_data.echo.shapes import Tissue
from workbench.core.device import constant
from workbench.echo.networks.landmark_net import centre_of_mass, heatmaps
from workbench.echo.sector import Sector
from workbench.training.scans import Batch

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
    Tissue.LUNG: Tissue.SURROUNDINGS,
}
_IGNORED = -100
_CLASS_OF = (*(int(_MERGED.get(tissue, tissue)) for tissue in Tissue), *[_IGNORED] * (256 - len(Tissue)))


def tissue_loss(logits: torch.Tensor, tissue: torch.Tensor) -> torch.Tensor:
    """Segmentation as a side task; chordae and papillary muscle count as cavity, as they do for calipers."""
    classes = constant(_CLASS_OF, tissue.device)[tissue]
    return cross_entropy(logits, classes, ignore_index=_IGNORED, reduction="none").mean()


def to_cm(points: torch.Tensor, extent: torch.Tensor) -> torch.Tensor:
    """(batch, points, 2) depths and lines to cm from the probe, given extents (batch, 2, 2)."""
    (near, far), (left, right) = extent.permute(1, 2, 0)[..., None]
    sectors = Sector((0, 0), (left, right), (near, far))
    return torch.stack(sectors.to_plane(points[..., 0], points[..., 1], torch), dim=-1)


def length_errors(found: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
    """(batch, 3) signed errors of IVS, LVID and LVPW, from two sets of (batch, 4, 2) calipers in cm."""
    return found.diff(dim=1).norm(dim=-1) - true.diff(dim=1).norm(dim=-1)


def caliper_loss(found: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
    """(batch,): mostly the error of LVID, with those of the walls and of the points themselves."""
    lengths = length_errors(found, true).abs() @ constant((0.4, 1.0, 0.4), found.device)
    return lengths + 0.5 * (found - true).norm(dim=-1).mean(dim=1)


def agreement_loss(logits: torch.Tensor, full_logits: torch.Tensor, batch: Batch) -> torch.Tensor:
    """A reconstruction should be read as its full frame is. Takes the heatmap logits of each."""
    found, reference = (to_cm(centre_of_mass(heatmaps(maps)), batch.extent) for maps in (logits, full_logits))
    lengths = length_errors(found, reference).abs() @ constant((0.3, 1.0, 0.3), found.device)
    errors = lengths + 0.2 * (found - reference).norm(dim=-1).mean(dim=1)
    # A scan's first frames cannot be read, and their large errors would drown the rest.
    return (0.5 * (2 * errors).log1p() * batch.landmarks[:, 0, 0].isfinite()).mean()
