"""A check of the close-up's calipers by the overview, which is a network of another design.

The overview reads the whole polar frame, and the close-up a scan-converted window. A network can be sure
and wrong, but two of different designs are seldom wrong alike.
"""

import numpy as np
import torch

from workbench.echo.landmarks import Ruler, covariance
from workbench.echo.networks.landmark_net import (
    HEATMAP_GRID,
    cell_centres,
    centre_of_mass,
    heatmaps,
)
from workbench.echo.peak_guide import PeakGuide
from workbench.echo.reading import Reading
from workbench.echo.recording import Recording
from workbench.echo.trust import relative_gap

_SHARE_IN_A_STILL = 0.3
"""A single picture has no neighbours to average its speckle out, so the coarser reader has a say too."""


class SecondReader:
    """Follows the frames of one clip, in order."""

    def __init__(self, recording: Recording, device: torch.device) -> None:
        self._ruler, self._guide = Ruler(recording), PeakGuide(HEATMAP_GRID, device)
        self._is_still = recording.frame_count == 1

    def check(self, logits: torch.Tensor, readings: Reading) -> tuple[Reading, np.ndarray, np.ndarray]:
        """From the overview's heatmap `logits` of consecutive frames: their readings, and two doubts.

        Each is (frames,). The first is the gap between the two LVIDs. The second is this reader's own
        deviation of LVID over the ventricle's width, by which it can doubt the very place of the window.
        """
        maps = heatmaps(torch.cat(list(map(self._guide, logits.split(1))))).cpu()
        points, centres = centre_of_mass(maps), cell_centres(maps.device)
        disagreement = relative_gap(readings.pooled[:, 0].numpy(), self._ruler.lengths(points)[:, 0].numpy())
        deviations = self._ruler.deviation(points, covariance(maps, *centres))[:, 0]
        if self._is_still:
            points = readings.points.lerp(points, _SHARE_IN_A_STILL)
            readings = readings._replace(points=points, pooled=self._ruler.lengths(points))
        return readings, disagreement, (deviations / readings.pooled.sum(dim=1)).numpy()
