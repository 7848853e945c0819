"""IVS, LVID and LVPW from the landmark model's heatmaps."""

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
        return self.in_order(places.diff(dim=-2).norm(dim=-1))

    def in_order(self, gaps: torch.Tensor) -> torch.Tensor:
        """(..., 3) in the plane, nearest the probe first, to the recording's unit, in MEASURES' order."""
        septum, cavity, wall = gaps.unbind(-1)
        return self._scale * torch.stack([cavity, septum, wall], dim=-1)

    def lengths(self, points: torch.Tensor) -> torch.Tensor:
        """(..., 4, 2) depths and lines to (..., 3) in the order of MEASURES."""
        return self.between(in_plane(self._sector, points))

    def deviation(self, points: torch.Tensor, covariances: torch.Tensor) -> torch.Tensor:
        """(..., 3) deviation of each length, for points (..., 4, 2) of covariances (..., 4, 2, 2)."""
        nudges, points = torch.eye(8, device=points.device).reshape(8, 4, 2) / 2, points[..., None, :, :]
        slopes = (self.lengths(points + nudges) - self.lengths(points - nudges)).unflatten(-2, (4, 2))
        return (slopes * (covariances @ slopes)).sum(dim=(-3, -2)).clamp(min=0).sqrt()


def covariance(maps: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """(..., 2, 2) covariance of maps (..., rows, columns) that each sum to one."""
    by_row, by_column = maps.sum(dim=-1), maps.sum(dim=-2)
    down, across = rows - (by_row @ rows)[..., None], columns - (by_column @ columns)[..., None]
    joint = (down[..., None, :] @ maps @ across[..., None])[..., 0, 0]
    entries = (by_row * down.square()).sum(dim=-1), joint, joint, (by_column * across.square()).sum(dim=-1)
    return torch.stack(entries, dim=-1).unflatten(-1, (2, 2))


def flipped_if(flip: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    return torch.where(flip, maps.flip(-1), maps)


class Overview:
    """A `LandmarkNet` on one scan. A mirrored clip is read flipped, to measure as its original does."""

    def __init__(self, network: LandmarkNet) -> None:
        self._network = network
        self._evidence: torch.Tensor | None = None
        """Recent evidence that the view is mirrored, as a sum of logits."""
        self.mirrored = torch.zeros((), dtype=torch.bool, device=network.view.weight.device)
        """Whether the last images were read as mirrored ones."""

    @torch.no_grad()
    def _first_evidence(self, images: torch.Tensor) -> torch.Tensor:
        """From both ways round, so that a picture and its mirror image are judged alike."""
        mean = images.mean(dim=0)
        as_it_is, flipped = self._network(torch.stack([mean, mean.flip(-1)])).view_logits[:, 1]
        return (as_it_is - flipped) / 2

    def __call__(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits of the heatmaps and of the view, as they apply to the images as given."""
        images = resize(images, GRID, "area")
        if self._evidence is None:
            self._evidence = self._first_evidence(images)
        flip = self.mirrored.copy_(self._evidence > 0).clone()
        output = self._network(flipped_if(flip, images))
        suits, mirrored = output.view_logits.detach().unbind(1)
        mirrored = torch.where(flip, -mirrored, mirrored)
        self._evidence.mul_(_MIRROR_MEMORY).add_((suits.sigmoid() * mirrored).mean())
        return flipped_if(flip, output.heatmap_logits), torch.stack([suits, mirrored], dim=1)


class LandmarkTask:
    """For a model that has no close-up. Heatmaps are averaged, and each caliper is a centre of mass."""

    def __init__(self, network: LandmarkNet, recording: Recording) -> None:
        self._overview, self._ruler = Overview(network), Ruler(recording)
        self._guide = PeakGuide(HEATMAP_GRID, network.view.weight.device)

    def __call__(self, images: torch.Tensor) -> Reading:
        logits, view_logits = self._overview(images)
        maps = heatmaps(self._guide(logits))
        each = self._ruler.lengths(centre_of_mass(maps))
        with torch.no_grad():
            pooled = maps.mean(dim=0)
            points = centre_of_mass(pooled)
            deviation = self._ruler.deviation(points, covariance(pooled, *cell_centres(images.device)))
            return Reading(
                each, self._ruler.lengths(points), points, deviation, view_logits.mean(dim=0).sigmoid()
            )
