"""Calipers that a user places on one frame, followed through the others by a differentiable tracker."""

import numpy as np
import torch
from torch.nn.functional import conv2d, grid_sample

from workbench.core.device import constant
from workbench.core.filters import blur_matrix, resize
from workbench.echo.landmarks import Ruler, covariance
from workbench.echo.networks.landmark_net import LandmarkNet, blood_and_muscle
from workbench.echo.reading import Reading
from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS, GRID, LINES

_CELL = (DEPTHS // GRID[0], LINES // GRID[1])
# Sizes below are in cells, along the beam and across it.
_PATCH = (7, 5)
_PATCH_WIDTH = (3.0, 3.0)
_SEARCH = (18, 6)
_STEP_WIDTH = (3.0, 1.0)
_HOME_WIDTH = (6.0, 1.5)
_TEXTURE_WEIGHT = 20.0
_TISSUE_WEIGHT = 90.0
_RECENT_SHARE = 0.3
_MIN_MATCH = 0.3


def _offsets(half: tuple[int, int], device: torch.device) -> torch.Tensor:
    """(rows, columns, 2) in cells."""
    axes = [torch.arange(-size, size + 1.0, device=device) for size in half]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)


def _log_gaussian(offsets: torch.Tensor, width: tuple[float, float]) -> torch.Tensor:
    return -0.5 * (offsets / constant(width, offsets.device)).square().sum(dim=-1)


class CaliperTask:
    """Two points give one distance, reported as LVID; four give IVS, LVID and LVPW.

    Each point's heatmap is a softmax of how well the image matches the placed frame there, in texture and
    in where blood meets muscle. Texture alone follows the wall's speckle, which moves less than its border.
    """

    def __init__(
        self, network: LandmarkNet, recording: Recording, frame: torch.Tensor, points: np.ndarray
    ) -> None:
        """`points` (2 or 4, 2) are depths and lines on the fully sampled `frame`."""
        device = frame.device
        self._network, self._ruler = network, Ruler(recording)
        self._order = constant((0, 1, 2, 3) if len(points) == 4 else (0, 0, 1, 1), device)
        self._given = frame.new_tensor([1, 1, 1] if len(points) == 4 else [1, np.nan, np.nan])
        self._home, self._cell = frame.new_tensor(points.tolist()), frame.new_tensor(_CELL)
        self._smooth = (
            blur_matrix(GRID[0], 0.8).to(device),
            blur_matrix(GRID[1], 0.8).T.to(device),
        )
        self._offsets = _offsets(_SEARCH, device)
        window = _log_gaussian(_offsets(_PATCH, device), _PATCH_WIDTH).exp()
        self._window = window / window.sum()
        self._placed = self._crop(self._describe(frame[None]), self._home, _PATCH)[0]
        self._recent = self._placed[:, :1].clone()
        self._shift, self._started = torch.zeros_like(self._home), frame.new_zeros(())

    def _describe(self, images: torch.Tensor) -> torch.Tensor:
        """(images, 3, *GRID): texture, then the probabilities of blood and of muscle."""
        texture = self._smooth[0] @ (resize(images, GRID, "area") + 0.02).sqrt() @ self._smooth[1]
        tissue = resize(blood_and_muscle(self._network(images).tissue_logits), GRID)
        return torch.cat([texture[:, None], tissue], dim=1)

    def _crop(self, maps: torch.Tensor, points: torch.Tensor, half: tuple[int, int]) -> torch.Tensor:
        """(images, points, channels, rows, columns) around each point."""
        places = points[:, None, None] + _offsets(half, maps.device) * self._cell
        lookup = ((2 * places + 1) / constant((DEPTHS, LINES), maps.device) - 1).flip(-1).clamp(-0.98, 0.98)
        crops = grid_sample(maps, lookup.flatten(0, 1).expand(len(maps), -1, -1, -1), align_corners=False)
        return crops.unflatten(2, (len(points), -1)).transpose(1, 2)

    def _slide(self, area: torch.Tensor, patch: torch.Tensor) -> torch.Tensor:
        """(images, points, rows, columns): windowed means of area x patch, summed over channels."""
        return conv2d(area.flatten(1, 2), patch * self._window, groups=len(patch))

    def _standardised(self, patch: torch.Tensor) -> torch.Tensor:
        patch = patch - (patch * self._window).sum(dim=(2, 3), keepdim=True)
        return patch * ((patch.square() * self._window).sum(dim=(2, 3), keepdim=True) + 1e-4).rsqrt()

    def _match(self, maps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """At each searched place: the texture's correlation, and the tissue's squared difference."""
        area = self._crop(maps, self._home, (_SEARCH[0] + _PATCH[0], _SEARCH[1] + _PATCH[1]))
        texture, tissue, ones = area[:, :, :1], area[:, :, 1:], torch.ones_like(self._recent)
        # The last frame lets a wall change its look as it thickens; the placed frame stops the drift.
        template = self._standardised(self._placed[:, :1]).lerp(
            self._standardised(self._recent), _RECENT_SHARE
        )
        variance = self._slide(texture.square(), ones) - self._slide(texture, ones).square()
        correlation = self._slide(texture, template) * (variance.clamp(min=0) + 1e-4).rsqrt()
        energy = self._slide(tissue.square().sum(dim=2, keepdim=True), ones)
        return correlation, energy - 2 * self._slide(tissue, self._placed[:, 1:])

    def __call__(self, images: torch.Tensor) -> Reading:
        maps = self._describe(images)
        correlation, difference = self._match(maps)
        logits = _TEXTURE_WEIGHT * correlation - _TISSUE_WEIGHT * difference
        logits = logits + _log_gaussian(self._offsets, _HOME_WIDTH)
        logits = logits + self._started * _log_gaussian(
            self._offsets - self._shift[:, None, None], _STEP_WIDTH
        )
        heatmaps = logits.flatten(2).softmax(dim=-1)
        shifts = heatmaps @ self._offsets.flatten(0, 1)
        each = self._ruler.lengths((self._home + shifts * self._cell).index_select(1, self._order))

        with torch.no_grad():
            self._shift.copy_(shifts.mean(dim=0))
            self._started.fill_(1)
            points = self._home + self._shift * self._cell
            self._recent.copy_(self._crop(maps[:, :1], points, _PATCH).mean(dim=0))
            axes = self._offsets[:, 0, 0] * _CELL[0], self._offsets[0, :, 1] * _CELL[1]
            spread = covariance(heatmaps.mean(dim=0).reshape(logits.shape[1:]), *axes)[self._order]
            matched = (heatmaps * correlation.flatten(2)).sum(dim=-1).mean(dim=0)[self._order[1:3]].mean()
            view = torch.stack([torch.sigmoid(20 * (matched - _MIN_MATCH)), torch.zeros_like(matched)])
            points = points[self._order]
            lengths = self._ruler.lengths(points) * self._given
            return Reading(each, lengths, points, self._ruler.deviation(points, spread), view)
