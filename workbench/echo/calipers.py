"""Calipers that a user places on one frame, followed through the others by a differentiable tracker."""

import numpy as np
import torch
from torch.nn.functional import conv2d, grid_sample

from workbench.echo.landmarks import Ruler, covariance
from workbench.echo.sector import DEPTHS, LINES
from workbench.filters import blur_matrix, resize
from workbench.recording import Recording
from workbench.task import Reading

_GRID = (128, 64)
_CELL = (DEPTHS // _GRID[0], LINES // _GRID[1])
_PATCH = (7, 5)
_SEARCH = (16, 6)
"""Half sizes in cells: of the patch that is matched, and of the area around the placed point searched."""
_PATCH_WIDTH = (4.0, 3.0)
_SHARPNESS = 60.0
_RECENT_SHARE = 0.5
_STEP_WIDTH = (1.5, 0.6)
_HOME_WIDTH = (6.0, 1.0)
_MIN_MATCH = 0.3


def _offsets(half: tuple[int, int], device: torch.device) -> torch.Tensor:
    """(rows, columns, 2) in cells."""
    axes = [torch.arange(-size, size + 1.0, device=device) for size in half]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)


def _log_gaussian(offsets: torch.Tensor, width: tuple[float, float]) -> torch.Tensor:
    return -0.5 * (offsets / offsets.new_tensor(width)).square().sum(dim=-1)


class CaliperTask:
    """Two points give one distance, reported as LVID; four give IVS, LVID and LVPW.

    Each point's heatmap is a softmax of how well the image matches the placed frame and the last frame
    there. The first keeps the track from drifting; the second lets a wall change its look as it thickens.
    """

    target = 0

    def __init__(self, frame: torch.Tensor, points: np.ndarray, recording: Recording) -> None:
        device = frame.device
        self._ruler = Ruler(recording)
        self._order = [0, 1, 2, 3] if len(points) == 4 else [0, 0, 1, 1]
        self._given = frame.new_tensor([1, 1, 1] if len(points) == 4 else [1, np.nan, np.nan])
        self._home, self._cell = frame.new_tensor(points), frame.new_tensor(_CELL)
        self._smooth = blur_matrix(_GRID[0], 0.8).to(device), blur_matrix(_GRID[1], 0.8).T.to(device)
        self._offsets = _offsets(_SEARCH, device)
        window = _log_gaussian(_offsets(_PATCH, device), _PATCH_WIDTH).exp()
        self._window = (window / window.sum()).expand(len(points), 1, -1, -1)
        self._placed = self._recent = self._template(self._prepare(frame[None]), self._home)
        self._shift: torch.Tensor | None = None

    def _prepare(self, images: torch.Tensor) -> torch.Tensor:
        return self._smooth[0] @ (resize(images, _GRID, "area") + 0.02).sqrt() @ self._smooth[1]

    def _crop(self, images: torch.Tensor, points: torch.Tensor, half: tuple[int, int]) -> torch.Tensor:
        """(images, points, rows, columns) around each point."""
        places = points[:, None, None] + _offsets(half, images.device) * self._cell
        lookup = ((2 * places + 1) / places.new_tensor([DEPTHS, LINES]) - 1).flip(-1).clamp(-0.98, 0.98)
        return grid_sample(images.expand(len(points), -1, -1, -1), lookup, align_corners=False).transpose(
            0, 1
        )

    def _template(self, images: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        """(points, 1, rows, columns) kernels whose response is a covariance with a unit-variance patch."""
        patch = self._crop(images.mean(dim=0, keepdim=True), points, _PATCH).transpose(0, 1)
        patch = patch - (patch * self._window).sum(dim=(2, 3), keepdim=True)
        return (
            self._window
            * patch
            * ((patch.square() * self._window).sum(dim=(2, 3), keepdim=True) + 1e-4).rsqrt()
        )

    def __call__(self, images: torch.Tensor) -> Reading:
        images = self._prepare(images)
        area = self._crop(images, self._home, (_SEARCH[0] + _PATCH[0], _SEARCH[1] + _PATCH[1]))
        count = len(self._home)
        variance = (
            conv2d(area.square(), self._window, groups=count) - conv2d(area, self._window, groups=count) ** 2
        )
        template = torch.lerp(self._placed, self._recent, _RECENT_SHARE)
        match = conv2d(area, template, groups=count) * (variance.clamp(min=0) + 1e-4).rsqrt()
        logits = _SHARPNESS * match + _log_gaussian(self._offsets, _HOME_WIDTH)
        if self._shift is not None:
            logits = logits + _log_gaussian(self._offsets - self._shift[:, None, None], _STEP_WIDTH)
        maps = logits.flatten(2).softmax(dim=-1)
        shifts = maps @ self._offsets.flatten(0, 1)
        each = self._ruler.lengths((self._home + shifts * self._cell)[:, self._order])

        with torch.no_grad():
            self._shift = shifts.mean(dim=0)
            points = self._home + self._shift * self._cell
            self._recent = self._template(images, points)
            axes = self._offsets[:, 0, 0] * _CELL[0], self._offsets[0, :, 1] * _CELL[1]
            spread = covariance(maps.mean(dim=0).reshape(match.shape[1:]), *axes)[self._order]
            matched = (maps * match.flatten(2)).sum(dim=-1).mean(dim=0)[self._order[1:3]].min()
            view = torch.stack([torch.sigmoid(20 * (matched - _MIN_MATCH)), torch.zeros_like(matched)])
            points = points[self._order]
            return Reading(
                each,
                self._ruler.lengths(points) * self._given,
                points,
                self._ruler.blur(points, spread),
                view,
            )
