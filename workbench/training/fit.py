"""The optimisation loop, with checkpoints that a rerun of the same command resumes from."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from rich import print as show
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from workbench.core.errors import InputError
from workbench.core.model_store import save_model, write_checkpoint
from workbench.export.files import new_file
from workbench.training.muon import ConvMuon
from workbench.training.processes import average_gradients, rank
from workbench.training.recipe import Recipe

_CHECKPOINT_SECONDS = 30
_AVERAGING_STEPS = 10
_WARM_UP_STEPS = 60
_HIDDEN = ("conv.weight", "first.weight", "second.weight")


def _optimisers(network: torch.nn.Module, rate: float) -> tuple[torch.optim.Optimizer, torch.optim.Optimizer]:
    named = dict(network.named_parameters())
    hidden = [name for name in named if name.endswith(_HIDDEN) and "stem" not in name]
    rest = [parameter for name, parameter in named.items() if name not in hidden]
    adam = torch.optim.AdamW(rest, rate, weight_decay=0.0, fused=True)
    return ConvMuon([named[name] for name in hidden], rate), adam


def _resume(checkpoint: Path, parts: list[torch.nn.Module | torch.optim.Optimizer]) -> int:
    done, states = torch.load(checkpoint, map_location="cpu", weights_only=True)
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    return done


def fit(network: torch.nn.Module, losses: Callable[[], dict[str, torch.Tensor]], recipe: Recipe) -> None:
    """Minimise the sum of `losses()`, and write a running average of the weights to `recipe.out`.

    `losses` runs with the network's device as the default.
    """
    device = next(network.parameters()).device
    optimisers = _optimisers(network, recipe.learning_rate)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.9), use_buffers=True)
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, average, *optimisers]
    checkpoint = recipe.out.with_suffix(".checkpoint")
    if recipe.out.exists() and not checkpoint.exists():
        raise InputError(f"{recipe.out}: already exists, with no checkpoint to resume; choose another name")
    done = _resume(checkpoint, parts) if checkpoint.exists() else 0
    torch.manual_seed(recipe.seed + done + 1_000_003 * rank())
    names: list[str] = []

    def descend(rate: float) -> torch.Tensor:
        with device:
            terms = losses()
        names[:], values = terms, torch.stack(list(terms.values()))
        network.zero_grad()
        values.sum().backward()
        average_gradients(network)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        return values.detach()

    history: list[torch.Tensor] = []
    saved = started = time.monotonic()
    for step in range(done + 1, recipe.steps + 1):
        share = min(1.0, step / _WARM_UP_STEPS, 0.02 + (1 - step / recipe.steps) / 0.6)
        history.append(descend(recipe.learning_rate * share))
        last = step == recipe.steps
        if last or step % _AVERAGING_STEPS == 0:
            average.update_parameters(network)
        if not last and time.monotonic() - saved < _CHECKPOINT_SECONDS:
            continue
        means, history, saved = torch.stack(history).mean(dim=0), [], time.monotonic()
        if not all(weights.isfinite().all() for weights in network.parameters()):
            raise InputError(f"training diverged before step {step}; lower --learning-rate")
        if not rank():
            report = "  ".join(f"{name} {mean:.4f}" for name, mean in zip(names, means, strict=True))
            show(f"step {step}  {saved - started:.0f} s  {report}", flush=True)
            with new_file(checkpoint, overwrite=True) as partial:
                write_checkpoint((step, [part.state_dict() for part in parts]), partial)
            save_model(average.module, recipe.out)
