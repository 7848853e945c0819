"""The quick way to read a posterior: the landmark model on its mean alone."""

from functools import partial

import torch

from workbench.core.graphs import Replayed
from workbench.echo.cascade import CascadeTask, Found
from workbench.echo.reading import Reading, read_with_gradient
from workbench.echo.sector import GRID
from workbench.echo.window import Window


class MeanReader:
    """Where the task looks changes slowly, so its gradient is taken only in some frames.

    Those are the frames after the overview's, so that no frame bears the cost of both.
    """

    def __init__(self, task: CascadeTask, targets: tuple[int, ...], device: torch.device) -> None:
        self._task, self._targets = task, targets
        self._read, self._differentiate = Replayed(self._reading, device), Replayed(self._gradient, device)
        self._weights = torch.zeros(GRID, device=device)

    def __call__(self, mean: torch.Tensor) -> tuple[Reading, torch.Tensor]:
        """From (1, depths, lines): the reading, and Eq. 2's squared gradient on GRID."""
        window, view_logits = self._task.find(mean)
        if self._task.is_due(lag=1):
            reading, self._weights = self._differentiate(mean, *window, view_logits)
        else:
            reading = self._read(mean, *window, view_logits)
        return reading, self._weights

    @torch.no_grad()
    def _reading(
        self, mean: torch.Tensor, centre: torch.Tensor, axes: torch.Tensor, view: torch.Tensor
    ) -> Reading:
        return self._task.read(mean, Found(Window(centre, axes), view))

    def _gradient(
        self, mean: torch.Tensor, centre: torch.Tensor, axes: torch.Tensor, view: torch.Tensor
    ) -> tuple[Reading, torch.Tensor]:
        read = partial(self._task.read, found=Found(Window(centre, axes), view))
        return read_with_gradient(read, mean, GRID, self._targets)
