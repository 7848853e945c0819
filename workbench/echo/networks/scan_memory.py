"""All that a prior carries from one frame of a scan to the next."""

from typing import NamedTuple

import torch

from workbench.echo.networks.beat_memory import BeatMemory
from workbench.echo.networks.line_memory import LineMemory

STATE_CHANNELS, STATE_GRID = 32, (32, 32)


class ScanMemory(NamedTuple):
    lines: LineMemory
    beats: BeatMemory
    state: torch.Tensor
    """(batch, STATE_CHANNELS, *STATE_GRID) from -1 to 1: what a recurrent network tells its next frame."""

    @classmethod
    def empty(cls, batch: int, device: torch.device) -> "ScanMemory":
        state = torch.zeros(batch, *STATE_GRID, STATE_CHANNELS, device=device).movedim(-1, 1)
        return cls(LineMemory.empty(batch, device), BeatMemory.empty(batch, device), state)

    def believe(self, mean: torch.Tensor, deviation: torch.Tensor) -> "ScanMemory":
        """End a frame with this posterior; both are (batch, *GRID)."""
        lines = self.lines.believe(mean, deviation)
        self.beats.keep(lines.beliefs[:, 0], deviation)
        return self._replace(lines=lines)

    @torch.no_grad()
    def become(self, later: "ScanMemory") -> None:
        """In place, as a CUDA graph needs. Both share their beats."""
        for kept, new in zip((*self.lines, self.state), (*later.lines, later.state), strict=True):
            kept.copy_(new)
