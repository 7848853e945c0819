"""The optimiser of the hidden convolutions, where it needs far fewer steps than Adam.

Muon (Jordan et al. 2024, https://kellerjordan.github.io/posts/muon/) descends along U V^T, where U S V^T is a
layer's momentum: the steepest step under the spectral norm.
"""

from itertools import groupby
from typing import Any

import torch

_MOMENTUM = 0.92
_WEIGHT_DECAY = 0.1
_UPDATE_RMS = 0.2
"""That of Adam's updates, so that both take one learning rate (Liu et al. 2025, arXiv:2502.16982)."""
_ITERATIONS = 5
_QUINTIC = (3.4445, -4.775, 2.0315)
"""Jordan's coefficients, which bring singular values near 1 quickly rather than exactly."""


def _orthogonalised(matrices: list[torch.Tensor]) -> list[torch.Tensor]:
    """About U V^T of each, by the Newton-Schulz iteration X <- (a + b G + c G^2) X with G = X X^T.

    A kernel is much wider than it is tall, so the factors are gathered on G and applied to X once.
    The matrices are of one height, so that they share each product.
    """
    a, b, c = _QUINTIC
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    squared_norm = gram.diagonal(0, 1, 2).sum(dim=1)[:, None, None] + 1e-18
    identity = torch.eye(gram.shape[-1], device=gram.device)
    gram, product = gram / squared_norm, identity * squared_norm.rsqrt()
    for _ in range(_ITERATIONS):
        factor = torch.baddbmm(a * identity + b * gram, gram, gram, alpha=c)
        gram, product = factor @ gram @ factor, factor @ product
    return [each @ matrix for each, matrix in zip(product, matrices, strict=True)]


class ConvMuon(torch.optim.Optimizer):
    """A kernel is a matrix with a row for each output. torch's own takes none, and is slow on a CPU."""

    def __init__(self, kernels: list[torch.nn.Parameter], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        kernels = [kernel for kernel in self.param_groups[0]["params"] if kernel.grad is not None]
        for _, group in groupby(sorted(kernels, key=len), len):
            alike = list(group)
            for kernel, update in zip(alike, _orthogonalised(list(map(self._nesterov, alike))), strict=True):
                descent = update.reshape(kernel.shape) * (_UPDATE_RMS * update.shape[1] ** 0.5)
                kernel.sub_(descent.add_(kernel, alpha=_WEIGHT_DECAY).mul_(rate))

    def _nesterov(self, kernel: Any) -> torch.Tensor:
        if "momentum" not in (state := self.state[kernel]):
            state["momentum"] = torch.zeros_like(kernel)
        return kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
