"""IVS, LVID and LVPW from either published EchoNet-LVH network."""

from functools import lru_cache

import torch

from workbench.echo.canvas import Canvas, screen_box, sector_box
from workbench.echo.landmarks import Ruler, covariance
from workbench.echo.reading import Reading, Task
from workbench.echo.recording import Recording
from workbench.published.deeplab import LvhNet, ZeaLvhNet
from workbench.published.importers import load_lvh_network
from workbench.published.names import weights_file

_LEAST_MASS = 1e-6
"""A heatmap with less is empty. Dividing by less could overflow the gradient."""


class LvhTask:
    """As in the paper: heatmaps are averaged over the images, and each caliper is a centre of mass."""

    def __init__(self, network: LvhNet, recording: Recording, device: torch.device) -> None:
        rows, columns = network.size
        # The paper's network saw the fan squeezed into a square, and the original one a crop of the screen.
        squeezed = isinstance(network, ZeaLvhNet)
        box = sector_box(recording.sector) if squeezed else screen_box(recording, columns / rows)
        self._canvas = Canvas(recording.sector, box, network.size, device)
        self._network, self._ruler = network, Ruler(recording)

    def __call__(self, images: torch.Tensor) -> Reading:
        # The networks give the deepest point first.
        heatmaps = self._network(self._canvas.draw(images)).flip(1)
        each = self._ruler.lengths(self._canvas.to_grid(self._centres(self._shares(heatmaps)[0])))
        with torch.no_grad():
            shares, found = self._shares(heatmaps.mean(dim=0))
            centres = self._centres(shares)
            points = self._canvas.to_grid(centres)
            deviation = self._ruler.deviation(points, self._grid_covariance(shares, centres))
            suits = found.all().float()
            return Reading(
                each, self._ruler.lengths(points), points, deviation, torch.stack([suits, 0 * suits])
            )

    def _shares(self, heatmaps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Maps (..., rows, columns) that sum to one, an empty one being uniform; and which were not empty."""
        mass = self._network.mass(heatmaps)
        found = mass.sum(dim=(-2, -1), keepdim=True) > _LEAST_MASS
        mass = torch.where(found, mass, 1.0)
        return mass / mass.sum(dim=(-2, -1), keepdim=True), found

    def _centres(self, shares: torch.Tensor) -> torch.Tensor:
        """(..., 2) down and right of the apex."""
        down, right = self._canvas.axes
        return torch.stack([shares.sum(dim=-1) @ down, shares.sum(dim=-2) @ right], dim=-1)

    def _grid_covariance(self, shares: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
        """(4, 2, 2) in depths and lines, to first order about the centres."""
        nudges = torch.eye(2, device=centres.device) / 2
        slopes = self._canvas.to_grid(centres[:, None] + nudges) - self._canvas.to_grid(
            centres[:, None] - nudges
        )
        return slopes.mT @ covariance(shares, *self._canvas.axes) @ slopes


def make_lvh_task(name: str, recording: Recording, device: torch.device) -> Task:
    """`name` is zea's preset folder or Hugging Face name, or the original checkpoint's file."""
    status = weights_file(name).stat()
    network = _network(name, (status.st_ino, status.st_size, status.st_mtime_ns), device)
    return LvhTask(network, recording, device)


@lru_cache(maxsize=2)
def _network(name: str, _version: tuple[int, ...], device: torch.device) -> LvhNet:
    """A run makes one task for the estimate and one for the reference, and they share this."""
    return load_lvh_network(name).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
