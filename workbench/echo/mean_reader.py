"""The quick way to read a posterior: the landmark model on its mean alone."""

from collections.abc import Callable
from functools import partial

import torch

from workbench.core.graphs import Replayed
from workbench.core.threads import Lane
from workbench.echo.cascade import CascadeTask, Found
from workbench.echo.reading import Reading, read_for_gradient
from workbench.echo.sector import GRID
from workbench.echo.window import Window

Weights = Callable[[], torch.Tensor]
"""Waits for the squared gradient."""


class MeanReader:
    """Where the task looks changes slowly, so the overview and the gradient are run only in some frames.

    After a scan's first frames, both run beside the loop and serve from the next frame on. They take turns,
    so that no frame bears the cost of both.
    """

    def __init__(self, task: CascadeTask, targets: tuple[int, ...], device: torch.device) -> None:
        self._task, self._targets, self._aside = task, targets, Lane(0.25, device)
        self._read, self._differentiate = Replayed(self._reading, device), Replayed(self._gradient, device)
        self._found: Found
        self._weights: Weights

    def __call__(self, mean: torch.Tensor) -> tuple[Reading, torch.Tensor]:
        """From (1, depths, lines): the reading, and Eq. 2's squared gradient on GRID."""
        task = self._task
        if not task.is_settled:
            window, view_logits = self._found = task.find(mean)
            reading, self._weights = self._differentiate(mean, *window, view_logits)
            return reading, self._weights()
        # A copy, since a graph overwrites its last result.
        weights, (window, view_logits) = self._weights().clone(), self._found
        found = self._aside.begin(task.find, mean) if task.is_due(1) else None
        if found is None and task.is_due():
            reading, self._weights = self._differentiate(mean, *window, view_logits)
        else:
            reading = self._read(mean, *window, view_logits)
        self._found = found() if found else task.find(mean)
        return reading, weights

    @torch.no_grad()
    def _reading(
        self, mean: torch.Tensor, centre: torch.Tensor, axes: torch.Tensor, view: torch.Tensor
    ) -> Reading:
        return self._task.read(mean, Found(Window(centre, axes), view))

    def _gradient(
        self, mean: torch.Tensor, centre: torch.Tensor, axes: torch.Tensor, view: torch.Tensor
    ) -> tuple[Reading, Weights]:
        read = partial(self._task.read, found=Found(Window(centre, axes), view))
        reading, differentiate = read_for_gradient(read, mean, GRID, self._targets)
        return reading, self._aside.begin(differentiate)
