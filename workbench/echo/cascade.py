"""IVS, LVID and LVPW in two looks: an overview finds the ventricle, and a close-up measures it."""

from typing import NamedTuple

import torch

from workbench.echo.landmarks import LandmarkTask, Ruler, covariance
from workbench.echo.networks.close_up_net import CLOSE_UP_GRID, CascadeNet, calipers_in_line
from workbench.echo.networks.landmark_net import heatmaps
from workbench.echo.peak_guide import PeakGuide
from workbench.echo.reading import Reading
from workbench.echo.recording import Recording
from workbench.echo.window import Window, centres, in_plane, on_grid

_FOLLOWING = 0.15
"""How far the window moves toward each frame's calipers. It follows the probe, not the beat."""
_FIRST_LOOKS = 2
"""A first frame has no earlier one to aim by, so the close-up aims itself this often."""
OVERVIEW_SHARE = 0.3
"""In each caliper. The overview is the coarser reader, but it is steadier on reconstructions."""


class Sighting(NamedTuple):
    """What both networks see in the images of one frame."""

    window: Window
    logits: torch.Tensor
    """(images, 4, *CLOSE_UP_GRID): the close-up's heatmaps."""
    guided: torch.Tensor
    """Those, with what the earlier frames and the walls' usual thickness add."""
    overview: Reading
    long_axis: torch.Tensor
    """() the probability of the view, by both networks."""
    mitral_opening: torch.Tensor


class CascadeTask:
    """As in the paper: heatmaps are averaged over the images, and each caliper is a centre of mass.

    All the images of a frame share one window, which takes no gradient, so only the close-up is
    differentiated.
    """

    def __init__(self, network: CascadeNet, recording: Recording) -> None:
        self._close_up, self._overview = network.close_up, LandmarkTask(network.overview, recording)
        self._sector, self._ruler = recording.sector, Ruler(recording)
        self._guide = PeakGuide(CLOSE_UP_GRID, network.close_up.view.weight.device)
        self._aim: torch.Tensor | None = None
        """(1, 2, 2): where the outer calipers have lately been, in the plane."""
        self._seen = network.close_up.view.weight.new_zeros(())
        """How many frames have shown the long axis."""

    def __call__(self, images: torch.Tensor) -> Reading:
        return self.read(self.look(images))

    def _first_aim(self, image: torch.Tensor, aim: torch.Tensor, mirrored: torch.Tensor) -> torch.Tensor:
        for _ in range(_FIRST_LOOKS):
            window = Window.around(aim, mirrored)
            maps = heatmaps(self._close_up(image, self._sector, window).heatmap_logits)
            aim = aim.lerp(window.to_plane(calipers_in_line(maps))[:, ::3], 0.5)
        return aim

    def look(self, images: torch.Tensor) -> Sighting:
        """Frames come in order."""
        with torch.no_grad():
            mean = images.mean(dim=0, keepdim=True)
            overview = self._overview(mean)
            ends, mirrored = in_plane(self._sector, overview.points[None, ::3]), self._overview.mirrored[None]
            # The first frames soon outweigh one another, and a frame with no ventricle hardly moves the aim.
            self._seen = self._seen + overview.view[0]
            following = overview.view[0] * (1 / (self._seen + 1e-3)).clamp(min=_FOLLOWING)
            aim = (
                self._first_aim(mean, ends, mirrored)
                if self._aim is None
                else self._aim.lerp(ends, following)
            )
        window = Window.around(aim, mirrored)
        output = self._close_up(images, self._sector, window)
        guided = self._guide(output.heatmap_logits)
        with torch.no_grad():
            places = window.to_plane(calipers_in_line(heatmaps(guided).mean(dim=0)))
            self._aim = aim.lerp(places[:, ::3], _FOLLOWING * overview.view[0])
            long_axis = ((output.long_axis_logit.mean() + overview.view[0].logit(1e-6)) / 2).sigmoid()
            opening = output.opening_logit.sigmoid().mean()
        return Sighting(window, output.heatmap_logits, guided, overview, long_axis, opening)

    def read(self, sighting: Sighting) -> Reading:
        window, maps = sighting.window, heatmaps(sighting.guided)
        second = in_plane(self._sector, sighting.overview.points)
        each = self._ruler.between(window.to_plane(calipers_in_line(maps)).lerp(second, OVERVIEW_SHARE))
        with torch.no_grad():
            pooled = maps.mean(dim=0)
            places = window.to_plane(calipers_in_line(pooled))[0].lerp(second, OVERVIEW_SHARE)
            spread = covariance(pooled, *(centres(cells, maps.device) for cells in CLOSE_UP_GRID))
            return Reading(
                each=each,
                pooled=self._ruler.between(places),
                points=on_grid(self._sector, places),
                deviation=self._ruler.deviation_in_plane(places, window.axes.mT @ spread @ window.axes),
                view=torch.stack([sighting.long_axis, sighting.overview.view[1]]),
                mitral_opening=sighting.mitral_opening,
                second_points=sighting.overview.points,
                second_deviation=sighting.overview.deviation,
            )
