"""The optimisation loop, which a rerun of the same command resumes."""

import time
from collections.abc import Callable, Sequence

import torch
from rich import print as show
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from workbench.core.errors import InputError
from workbench.core.graphs import Replayed
from workbench.core.signals import deferred_interrupt
from workbench.training.checkpoints import Checkpoint
from workbench.training.muon import ConvMuon
from workbench.training.processes import (
    in_any_process,
    of_first_process,
    process_count,
    rank,
    sharing_gradients,
)
from workbench.training.recipe import Recipe

Losses = Callable[[], dict[str, torch.Tensor]]

_CHECKPOINT_SECONDS = 30
_AVERAGING_STEPS, _AVERAGING_DECAY = 10, 0.9
"""Together, an average over about the last 100 steps."""
_WARM_UP_STEPS = 60
_DECAY_SHARE, _LAST_RATE_SHARE = 0.6, 0.02
"""The rate falls in a straight line over the last part of the training, to a small part of its peak."""
LARGEST_GRADIENT = 5.0
"""A norm, so that one odd batch cannot throw the weights far."""
_SEEDS_APART = 1_000_003
"""Between processes, so that none repeats the batches that another drew before a resumption."""
_HIDDEN = ("conv.weight", "first.weight", "second.weight")
_BACKBONE_RATE_SHARE = 0.025
"""Pretrained layers learn slowly, so that they keep what they know of real pictures."""


class _Objective(torch.nn.Module):
    """A whole step as one forward pass, which is what DistributedDataParallel has to see."""

    def __init__(self, network: torch.nn.Module, losses: Losses) -> None:
        super().__init__()
        self.network, self._losses = network, losses

    def forward(self) -> dict[str, torch.Tensor]:
        with next(self.network.parameters()).device:
            return self._losses()


def optimisers_for(
    network: torch.nn.Module, rate: float
) -> tuple[torch.optim.Optimizer, torch.optim.Optimizer]:
    named = dict(network.named_parameters())
    hidden = [name for name in named if name.endswith(_HIDDEN) and "stem" not in name]
    rest = [name for name in named if name not in hidden]
    groups = [
        {
            "params": [named[name] for name in rest if name.startswith("backbone.") == pretrained],
            "share": share,
        }
        for pretrained, share in ((False, 1.0), (True, _BACKBONE_RATE_SHARE))
    ]
    adam = torch.optim.AdamW(
        [group for group in groups if group["params"]], rate, weight_decay=0.0, fused=True
    )
    return ConvMuon([named[name] for name in hidden], rate), adam


def _rate_share(step: int, progress: float) -> float:
    return min(1.0, step / _WARM_UP_STEPS, _LAST_RATE_SHARE + max(1 - progress, 0) / _DECAY_SHARE)


def _descent(
    network: torch.nn.Module, losses: Losses, optimisers: Sequence[torch.optim.Optimizer], static: bool
) -> Callable[[float], dict[str, torch.Tensor]]:
    """A function that takes one step at a given rate, and gives the step's losses."""
    objective, device = sharing_gradients(_Objective(network, losses)), next(network.parameters()).device
    replayed = static and device.type == "cuda" and process_count() == 1

    def descend(rate: float | torch.Tensor) -> dict[str, torch.Tensor]:
        terms = objective()
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group.update(lr=rate * group.get("share", 1.0), capturable=replayed)
            optimiser.step()
        return {name: term.detach() for name, term in terms.items()}

    if not replayed:
        return descend
    torch.backends.cudnn.benchmark = True
    graph = Replayed(descend, device)
    return lambda rate: graph(torch.full((), rate, device=device))


def fit(
    network: torch.nn.Module,
    losses: Losses,
    recipe: Recipe,
    frozen: Sequence[str | None] = (),
    static: bool = False,
    between: Callable[[], None] = lambda: None,
) -> None:
    """Minimise the sum of `losses()`, and write a running average of the weights to `recipe.out`.

    `losses` runs with the network's device as the default, and `frozen` names the other models that it uses.
    If it is `static`, in the sense of `Replayed`, a GPU runs each step as one graph. `between` is called
    between steps. Ctrl-C is raised once the step in hand is saved.
    """
    optimisers = optimisers_for(network, recipe.learning_rate)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(_AVERAGING_DECAY), use_buffers=True)
    checkpoint = Checkpoint(network, (average, *optimisers), recipe, frozen)
    done = checkpoint.restore()
    descend = _descent(network, losses, optimisers, static)
    torch.manual_seed(recipe.seed + done + _SEEDS_APART * rank())
    if done and not rank():
        show(f"Resuming after step {done} of {recipe.steps}", flush=True)
        # The model itself may have been deleted.
        checkpoint.save(done, average.module)

    history: list[torch.Tensor] = []
    saved = started = time.monotonic()
    with deferred_interrupt() as interrupted:
        for step in range(done + 1, recipe.steps + 1):
            between()
            spent = (time.monotonic() - started) / (60 * recipe.minutes) if recipe.minutes else 0.0
            # Clocks differ, and processes that share gradients must share a rate too.
            progress = max(step / recipe.steps, of_first_process(spent))
            terms = descend(recipe.learning_rate * _rate_share(step, progress))
            history.append(torch.stack(list(terms.values())))

            stopping = in_any_process(interrupted())
            last = stopping or progress >= 1
            if last or step % _AVERAGING_STEPS == 0:
                average.update_parameters(network)
            if last or time.monotonic() - saved >= _CHECKPOINT_SECONDS:
                means, history, saved = torch.stack(history).mean(dim=0), [], time.monotonic()
                if not all(weights.isfinite().all() for weights in network.parameters()):
                    raise InputError(f"training diverged before step {step}; lower `learning_rate`")
                if not rank():
                    checkpoint.save(step, average.module)
                    report = "  ".join(f"{name} {mean:.4f}" for name, mean in zip(terms, means, strict=True))
                    show(f"step {step}  {saved - started:.0f} s  {report}", flush=True)
            if stopping:
                raise KeyboardInterrupt
            if last:
                break
