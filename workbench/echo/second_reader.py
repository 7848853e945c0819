"""A check of the close-up's calipers by the overview, which is a network of another design.

The overview reads the whole polar frame, and the close-up a scan-converted window. A network can be sure
and wrong, but two of different designs are seldom wrong alike.
"""

import numpy as np
import torch

from workbench.echo.landmarks import Overview, Ruler, covariance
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

_SHARE_IN_A_STILL = 0.3
"""A single picture has no neighbours to average its speckle out, so the coarser reader has a say too."""


class SecondReader:
    """Follows the frames of one clip, in order."""

    def __init__(self, network: LandmarkNet, recording: Recording) -> None:
        self._overview, self._ruler = Overview(network), Ruler(recording)
        self._guide = PeakGuide(HEATMAP_GRID, network.view.weight.device)
        self._is_still = recording.frame_count == 1

    def check(self, frames: torch.Tensor, readings: Reading) -> tuple[Reading, np.ndarray, np.ndarray]:
        """Of consecutive frames: their readings, and two (frames,) doubts about each.

        The first is the difference of the two LVIDs over the larger. The second is this reader's own
        deviation of LVID over the ventricle's width, by which it can doubt the very place of the window.
        """
        maps = heatmaps(torch.cat(list(map(self._guide, self._overview(frames)[0].split(1))))).cpu()
        points, centres = centre_of_mass(maps), cell_centres(maps.device)
        both = torch.stack([readings.pooled[:, 0], self._ruler.lengths(points)[:, 0]])
        disagreement = (both[0] - both[1]).abs() / both.amax(dim=0).clamp(min=1e-9)
        deviations = self._ruler.deviation(points, covariance(maps, *centres))[:, 0]
        if self._is_still:
            points = readings.points.lerp(points, _SHARE_IN_A_STILL)
            readings = readings._replace(points=points, pooled=self._ruler.lengths(points))
        return readings, disagreement.numpy(), (deviations / readings.pooled.sum(dim=1)).numpy()
