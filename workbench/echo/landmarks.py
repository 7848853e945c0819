"""IVS, LVID and LVPW from the landmark model's heatmaps."""

import torch

from workbench.core.filters import resize
from workbench.echo.networks.landmark_net import LandmarkNet, cell_centres, centre_of_mass, heatmaps
from workbench.echo.peak_guide import PeakGuide
from workbench.echo.reading import Reading
from workbench.echo.recording import Recording
from workbench.echo.sector import GRID

_MIRROR_MEMORY = 0.9


class Ruler:
    """Turns caliper points on one recording's polar grid into lengths in its unit."""

    def __init__(self, recording: Recording) -> None:
        self._sector, self._scale = recording.sector, recording.unit_per_pixel

    def lengths(self, points: torch.Tensor) -> torch.Tensor:
        """(..., 4, 2) depths and lines to (..., 3) in the order of MEASURES."""
        plane = torch.stack(self._sector.to_plane(points[..., 0], points[..., 1], torch), dim=-1)
        septum, cavity, wall = plane.diff(dim=-2).norm(dim=-1).unbind(-1)
        return self._scale * torch.stack([cavity, septum, wall], dim=-1)

    def blur(self, points: torch.Tensor, covariances: torch.Tensor) -> torch.Tensor:
        """(3,) standard deviation of each length, where the (4, 2) points have (4, 2, 2) covariances."""
        nudges = torch.eye(8, device=points.device).reshape(8, 4, 2) / 2
        slopes = (self.lengths(points + nudges) - self.lengths(points - nudges)).reshape(4, 2, 3)
        return (slopes * (covariances @ slopes)).sum(dim=(0, 1)).clamp(min=0).sqrt()


def covariance(maps: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """(points, 2, 2) covariance of maps (points, rows, columns) that each sum to one."""
    cells = torch.cartesian_prod(rows, columns)
    weights = maps.flatten(1)[..., None]
    offsets = cells - (weights * cells).sum(dim=1, keepdim=True)
    return (weights * offsets).mT @ offsets


def _flipped_if(flip: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    return torch.where(flip, maps.flip(-1), maps)


class LandmarkTask:
    """As in the paper: heatmaps are averaged over the images, and each caliper is a centre of mass."""

    def __init__(self, network: LandmarkNet, recording: Recording) -> None:
        self._network, self._ruler = network, Ruler(recording)
        self._guide = PeakGuide(network.view.weight.device)
        self._mirrored = network.view.weight.new_zeros(())
        """Recent evidence that the view is mirrored, as a sum of logits."""

    def __call__(self, images: torch.Tensor) -> Reading:
        # A mirrored clip is read the usual way round, so that it measures as its original does.
        flip = self._mirrored > 0
        output = self._network(_flipped_if(flip, resize(images, GRID, "area")))
        maps = heatmaps(self._guide(_flipped_if(flip, output.heatmap_logits)))
        each = self._ruler.lengths(centre_of_mass(maps))
        with torch.no_grad():
            pooled = maps.mean(dim=0)
            points = centre_of_mass(pooled)
            blur = self._ruler.blur(points, covariance(pooled, *cell_centres(images.device)))
            suits, mirrored = output.view_logits.mean(dim=0)
            mirrored = torch.where(flip, -mirrored, mirrored)
            self._mirrored.mul_(_MIRROR_MEMORY).add_(suits.sigmoid() * mirrored)
            view = torch.stack([suits, mirrored]).sigmoid()
            return Reading(each, self._ruler.lengths(points), points, blur, view)
