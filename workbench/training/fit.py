"""The optimisation loop, with checkpoints that a rerun of the same command resumes from."""

import time
from collections import defaultdict
from collections.abc import Callable

import torch
from rich import print as show
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from workbench.errors import InputError
from workbench.export.files import new_file
from workbench.models.store import save_model
from workbench.training.processes import average_gradients, rank
from workbench.training.recipe import Recipe

_CHECKPOINT_STEPS = 200
_WARM_UP_STEPS = 60
_HIDDEN = ("conv.weight", "first.weight", "second.weight")


def _optimisers(network: torch.nn.Module, rate: float) -> tuple[torch.optim.Optimizer, torch.optim.Optimizer]:
    """Muon for the hidden convolutions, where it needs far fewer steps than Adam, and Adam for the rest."""
    named = dict(network.named_parameters())
    hidden = [name for name in named if name.endswith(_HIDDEN) and "stem" not in name]
    rest = [parameter for name, parameter in named.items() if name not in hidden]
    return ConvMuon([named[name] for name in hidden], rate), torch.optim.AdamW(rest, rate, weight_decay=0.0)


class ConvMuon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised. torch's own takes only matrices, and works in bfloat16."""

    def __init__(self, kernels: list[torch.nn.Parameter], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for kernel in self.param_groups[0]["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            update = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.08), 0.92).flatten(1)
            update = update / (update.norm() + 1e-9)
            for _ in range(5):
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            kernel.mul_(1 - 0.1 * rate).sub_(
                update.reshape(kernel.shape), alpha=0.2 * rate * update.shape[1] ** 0.5
            )


def fit(network: torch.nn.Module, losses: Callable[[], dict[str, torch.Tensor]], recipe: Recipe) -> None:
    """Minimise the sum of `losses()`, and write a running average of the weights to `recipe.out`."""
    optimisers = _optimisers(network, recipe.learning_rate)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, average, *optimisers]
    checkpoint, done = recipe.out.with_suffix(".checkpoint"), 0
    if recipe.out.exists() and not checkpoint.exists():
        raise InputError(f"{recipe.out}: already exists, with no checkpoint to resume; choose another name")
    if checkpoint.exists():
        done, states = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    torch.manual_seed(recipe.seed + done + 1_000_003 * rank())

    history, started = defaultdict(list), time.monotonic()
    for step in range(done + 1, recipe.steps + 1):
        cooling = min(1.0, 0.02 + (1 - step / recipe.steps) / 0.6)
        terms = losses()
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        average_gradients(network)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * min(step / _WARM_UP_STEPS, cooling)
            optimiser.step()
        average.update_parameters(network)
        for name, term in terms.items():
            history[name].append(term.detach())
        if step % _CHECKPOINT_STEPS and step < recipe.steps:
            continue
        if not rank():
            means = "  ".join(f"{name} {torch.stack(values).mean():.4f}" for name, values in history.items())
            show(f"step {step}  {time.monotonic() - started:.0f} s  {means}", flush=True)
            with new_file(checkpoint, overwrite=True) as partial:
                torch.save((step, [part.state_dict() for part in parts]), partial)
            save_model(average.module, recipe.out)
        history.clear()
