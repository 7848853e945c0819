"""Training of the fast sampler's model, on scans whose lines are chosen from its own beliefs."""

from functools import partial
from typing import Any, cast

import torch

from workbench.core.device import constant, has_fast_bfloat16
from workbench.core.filters import resize
from workbench.core.measurement import Measurement, blend_in
from workbench.core.model_store import load_model, read_model
from workbench.echo.networks.close_up_net import CascadeNet, at_finest
from workbench.echo.networks.landmark_net import LandmarkNet
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.networks.recurrent_prior import RecurrentPrior
from workbench.echo.networks.scan_memory import ScanMemory
from workbench.echo.sector import DEPTHS, GRID, LINES
from workbench.training.corpus import CLIP_FRAMES, corpus_for
from workbench.training.fit import fit
from workbench.training.losses import tissue_loss
from workbench.training.prior_losses import (
    denoising_loss,
    drawing_loss,
    grain_loss,
    image_losses,
    wall_weights,
)
from workbench.training.prior_task import Task, drawn_lvid_loss, lvid, read, task_losses
from workbench.training.recipe import Recipe
from workbench.training.scans import Frames, ScanPool

_PLAIN: dict[str, Any] = {"widths": [32, 48, 80, 128], "blocks": [1, 1, 1], "denoiser_widths": [32, 48]}
_RECURRENT = {"widths": [48, 80, 128, 160], "blocks": [1, 2, 1], "denoiser_widths": [32, 48]}
_UNROLLED = 3
"""Frames a step, through which the recurrent state takes its gradient."""
_STRAY_LINES = 10.0
"""How far from the true calipers an imitated saliency may lie, so that the lines do not give them away."""

Prior = LinePrior | RecurrentPrior


def _imitated_weights(landmarks: torch.Tensor) -> torch.Tensor:
    """(batch, *GRID) in place of a task's squared gradient."""
    astray = torch.randn(len(landmarks), 1, 2) * constant((0.0, _STRAY_LINES), landmarks.device)
    return wall_weights(landmarks + astray) - 0.97


def _shown_to_task(mean: torch.Tensor, frames: Frames, mask: torch.Tensor) -> torch.Tensor:
    """(batch, *FINEST): the posterior `mean` (batch, *GRID) with the acquired lines written in."""
    return at_finest(blend_in(resize(mean, (DEPTHS, LINES)), Measurement(frames.images, mask)))


def _rollout_losses(network: Prior, task: Task | None, pool: ScanPool) -> dict[str, torch.Tensor]:
    """Of the next few frames of every scan."""
    pool.turn_over(_UNROLLED)
    # A copy, since the pool's own state is overwritten before the gradient is taken.
    lines, beats, state = pool.memory
    memory, each_frame = ScanMemory(lines._replace(beliefs=lines.beliefs.clone()), beats, state.clone()), []
    found = reference = None
    moments: Any  # Each design has its own kind.
    for _ in range(_UNROLLED):
        frames, mask = pool.advance()
        moments, memory = network.observe(memory, frames.images, mask)
        tissue_logits = (
            network.tissue(moments.features) if isinstance(network, RecurrentPrior) else moments.tissue_logits
        )
        terms = image_losses(moments, truth := resize(frames.images, GRID, "area"), frames)
        terms["tissue"] = 0.5 * tissue_loss(tissue_logits, frames.tissue)
        if task is None:
            weights = _imitated_weights(frames.landmarks)
        else:
            images = _shown_to_task(moments.mean, frames, mask)
            is_first = found is None
            found = read(task, images, frames, pool.aim, _UNROLLED, found)
            reference = read(task, frames.images, frames, pool.reference_aim, _UNROLLED, reference)
            # As in the loop, one gradient serves a few frames.
            if is_first:
                (gradient,) = torch.autograd.grad(lvid(found.calipers).sum(), images, retain_graph=True)
                weights = resize(gradient, GRID, "area").square()
            terms |= task_losses(found, reference)
        pool.score(weights, moments.deviation)
        each_frame.append(terms)
    pool.memory.become(memory)

    terms = {name: torch.stack([each[name] for each in each_frame]).mean() for name in terms}
    if isinstance(network, LinePrior):
        return terms | {"denoise": denoising_loss(network, moments, truth)}
    terms["grain"] = grain_loss(moments, truth, frames)
    terms["draws"], draws = drawing_loss(network, moments, truth)
    if isinstance(task, CascadeNet) and found and reference:
        terms["drawn lvid"] = drawn_lvid_loss(task, draws, frames.sector, found, reference)
    return terms


def train_prior(
    recipe: Recipe, device: torch.device, task: str | None = None, recurrent: bool = False
) -> None:
    """With `task`, that landmark model chooses the lines, and its error joins the loss. A step then takes
    twice as long. `recurrent` chooses the design, unless `recipe.init` has one. A model that does not
    recall earlier beats gains the layers for it.
    """
    torch.manual_seed(recipe.seed)
    if recipe.init:
        network = cast(Prior, read_model(recipe.init, (LinePrior, RecurrentPrior)))
    else:
        network = RecurrentPrior(**_RECURRENT) if recurrent else LinePrior(**_PLAIN)
    if isinstance(network, LinePrior) and not network.recalls_beats:
        network.add_recall()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    lowered = device.type == "cuda" or has_fast_bfloat16(device)
    reader = cast(Task, load_model(task, (CascadeNet, LandmarkNet), device, lowered)) if task else None
    with corpus_for(recipe, CLIP_FRAMES, device) as corpus:
        losses = partial(_rollout_losses, network, reader, ScanPool(corpus, recipe.batch))
        fit(network, losses, recipe, [task], static=True, between=corpus.take_in)
