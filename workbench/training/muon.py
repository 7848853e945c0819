"""The optimiser of the hidden convolutions, where it needs far fewer steps than Adam.

Muon (Jordan et al. 2024, https://kellerjordan.github.io/posts/muon/) descends along U V^T, where U S V^T is a
layer's momentum: the steepest step under the spectral norm.
"""

import torch

_MOMENTUM = 0.92
_WEIGHT_DECAY = 0.1
_UPDATE_RMS = 0.2
"""That of Adam's updates, so that both take one learning rate (Liu et al. 2025, arXiv:2502.16982)."""
_ITERATIONS = 5
_QUINTIC = (3.4445, -4.775, 2.0315)
"""Jordan's coefficients, which bring singular values near 1 quickly rather than exactly."""


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """About U V^T, by the Newton-Schulz iteration X <- (a + b G + c G^2) X with G = X X^T.

    A kernel is much wider than it is tall, so the factors are gathered on G and applied to X once.
    """
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-9)
    gram = matrix @ matrix.T
    product = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(_ITERATIONS):
        factor = torch.addmm(a * identity + b * gram, gram, gram, alpha=c)
        gram, product = factor @ gram @ factor, factor @ product
    return product @ matrix


class ConvMuon(torch.optim.Optimizer):
    """A kernel is a matrix with a row for each output. torch's own takes none, and is slow on a CPU."""

    def __init__(self, kernels: list[torch.nn.Parameter], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for kernel in (kernel for kernel in self.param_groups[0]["params"] if kernel.grad is not None):
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            nesterov = kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM)
            update = _orthogonalised(nesterov.flatten(1))
            kernel.mul_(1 - rate * _WEIGHT_DECAY)
            kernel.sub_(update.reshape(kernel.shape), alpha=rate * _UPDATE_RMS * update.shape[1] ** 0.5)
