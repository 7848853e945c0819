"""The optimiser of the hidden convolutions, where it needs far fewer steps than Adam."""

import torch


class ConvMuon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised. torch's own takes only matrices, and is slow on a CPU."""

    def __init__(self, kernels: list[torch.nn.Parameter], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for kernel in self.param_groups[0]["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            update = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.08), 0.92).flatten(1)
            update = (update / (update.norm() + 1e-9)).to(torch.bfloat16 if kernel.is_cuda else kernel.dtype)
            for _ in range(5):
                gram = update @ update.T
                update = update.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445)
            kernel.sub_(
                rate * kernel.add(update.reshape(kernel.shape), alpha=2 * update.shape[1] ** 0.5), alpha=0.1
            )
