"""The reconstruction that needs no training: total variation in time and in space.

    minimise over x:  |A x - y|^2 / 2 + a |differences in time|_1 + b |gradient in space|_1

by the primal-dual method of Chambolle and Pock (2011, J Math Imaging Vis 40:120), for images of unit RMS.
"""

from dataclasses import dataclass

import torch

from workbench.mri.encoding import Measurement

_STRIDE = 0.06
"""The primal step times the larger weight: about how far an image must move, as the duals are that small."""
_DATA_SHARE = 0.6
"""Of the room that the steps' product leaves. The differences get the rest."""


def _shrunk(duals: torch.Tensor, radius: float) -> torch.Tensor:
    """Project each pixel of real (parts, frames, rows, columns) onto a ball, in place."""
    return duals.mul_(duals.square().sum(dim=0).clamp_(min=radius**2).rsqrt_().mul_(radius))


@dataclass(frozen=True)
class TotalVariation:
    """The default weights are the best of seven trials on a training subject and the simulator."""

    in_time: float = 0.01
    in_space: float = 0.001
    iterations: int = 100

    def __call__(self, measurement: Measurement, cyclic: bool) -> torch.Tensor:
        """Complex (frames, rows, columns). `cyclic` says that the last frame leads into the first."""
        encoding, values = measurement
        timed = encoding.shape[0] > 1
        weights = self.in_time * timed, self.in_space
        step = _STRIDE / max(weights)
        # The squared norms of the two kinds of difference are 4 and 8.
        in_time, in_space = (
            (1 - _DATA_SHARE) / step * each / (4 * weights[0] + 8 * weights[1]) for each in weights
        )
        in_data = _DATA_SHARE / step
        # Real and imaginary parts lie apart, so that a real factor applies to whole planes.
        parts = torch.view_as_real(measurement.average().expand(encoding.shape)).movedim(-1, 0).contiguous()
        ahead, misfit = parts.clone(), torch.zeros_like(values)
        temporal, spatial = torch.zeros_like(parts), parts.new_zeros(4, *encoding.shape)
        down, across = spatial[:2, :, :-1], spatial[2:, ..., :-1]
        for _ in range(self.iterations):
            misfit.add_(encoding.forward(torch.complex(*ahead)) - values, alpha=in_data).div_(1 + in_data)
            down.add_(ahead.diff(dim=2), alpha=in_space)
            across.add_(ahead.diff(dim=3), alpha=in_space)
            _shrunk(spatial, self.in_space)
            slope = torch.view_as_real(encoding.adjoint(misfit)).movedim(-1, 0).contiguous()
            slope[:, :, 1:] += down
            slope[..., 1:] += across
            slope.sub_(spatial[:2]).sub_(spatial[2:])
            if timed:
                temporal.add_(ahead.roll(-1, 1) - ahead, alpha=in_time)
                temporal[:, -1] *= cyclic
                slope.add_(_shrunk(temporal, self.in_time).roll(1, 1)).sub_(temporal)
            ahead = parts.sub_(slope, alpha=step).sub(slope, alpha=step)
        return torch.complex(*parts)
