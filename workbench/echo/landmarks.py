"""IVS, LVID and LVPW from the landmark model's heatmaps."""

from collections.abc import Callable

import torch

from workbench.core.filters import resize
from workbench.echo.networks.landmark_net import (
    HEATMAP_GRID,
    LandmarkNet,
    cell_centres,
    centre_of_mass,
    heatmaps,
)
from workbench.echo.peak_guide import PeakGuide
from workbench.echo.reading import Reading
from workbench.echo.recording import Recording
from workbench.echo.sector import GRID
from workbench.echo.window import in_plane

_MIRROR_MEMORY = 0.9


class Ruler:
    """Turns caliper points on one recording's polar grid into lengths in its unit."""

    def __init__(self, recording: Recording) -> None:
        self._sector, self._scale = recording.sector, recording.unit_per_pixel

    def between(self, places: torch.Tensor) -> torch.Tensor:
        """(..., 4, 2) in the plane to (..., 3) in the order of MEASURES."""
        septum, cavity, wall = places.diff(dim=-2).norm(dim=-1).unbind(-1)
        return self._scale * torch.stack([cavity, septum, wall], dim=-1)

    def lengths(self, points: torch.Tensor) -> torch.Tensor:
        """(..., 4, 2) depths and lines to (..., 3) in the order of MEASURES."""
        return self.between(in_plane(self._sector, points))

    def deviation(self, points: torch.Tensor, covariances: torch.Tensor) -> torch.Tensor:
        """(3,) standard deviation of each length, where the (4, 2) points have (4, 2, 2) covariances."""
        return _propagated(self.lengths, points, covariances)

    def deviation_in_plane(self, places: torch.Tensor, covariances: torch.Tensor) -> torch.Tensor:
        """As `deviation`, with both in the plane."""
        return _propagated(self.between, places, covariances)


def _propagated(
    lengths: Callable[[torch.Tensor], torch.Tensor], points: torch.Tensor, covariances: torch.Tensor
) -> torch.Tensor:
    nudges = torch.eye(8, device=points.device).reshape(8, 4, 2) / 2
    slopes = (lengths(points + nudges) - lengths(points - nudges)).reshape(4, 2, 3)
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
        self._guide = PeakGuide(HEATMAP_GRID, network.view.weight.device)
        self._evidence: torch.Tensor | None = None
        """Recent evidence that the view is mirrored, as a sum of logits."""
        self.mirrored = torch.zeros((), dtype=torch.bool, device=network.view.weight.device)
        """Whether the last frame was read as a mirrored one."""

    @torch.no_grad()
    def _first_evidence(self, images: torch.Tensor) -> torch.Tensor:
        """From both ways round, so that a picture and its mirror image are judged alike."""
        mean = images.mean(dim=0)
        as_it_is, flipped = self._network(torch.stack([mean, mean.flip(-1)])).view_logits[:, 1]
        return (as_it_is - flipped) / 2

    def __call__(self, images: torch.Tensor) -> Reading:
        images = resize(images, GRID, "area")
        evidence = self._first_evidence(images) if self._evidence is None else self._evidence
        # A mirrored clip is read the usual way round, so that it measures as its original does.
        self.mirrored = flip = evidence > 0
        output = self._network(_flipped_if(flip, images))
        maps = heatmaps(self._guide(_flipped_if(flip, output.heatmap_logits)))
        each = self._ruler.lengths(centre_of_mass(maps))
        with torch.no_grad():
            pooled = maps.mean(dim=0)
            points = centre_of_mass(pooled)
            deviation = self._ruler.deviation(points, covariance(pooled, *cell_centres(images.device)))
            suits, mirrored = output.view_logits.mean(dim=0)
            mirrored = torch.where(flip, -mirrored, mirrored)
            self._evidence = _MIRROR_MEMORY * evidence + suits.sigmoid() * mirrored
            view = torch.stack([suits, mirrored]).sigmoid()
            return Reading(each, self._ruler.lengths(points), points, deviation, view)
