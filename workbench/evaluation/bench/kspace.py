"""Benchmarks of the k-space half. Ten times the size is ten times the pixels."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch

from sample_data.cine import simulate_cine
from workbench import Settings
from workbench.evaluation.bench.timing import Bench
from workbench.evaluation.plain_variational import plain_forward
from workbench.evaluation.scoring import Row
from workbench.export.saved_masks import load_masks
from workbench.loop import scan
from workbench.models.variational import PRESETS, VariationalNet, reconstruct
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import MaskSettings
from workbench.training.masks import MaskLearner

_TIMED_STEPS = 10


def timings(bench: Bench) -> Iterator[Row]:
    side = round(65 * bench.scale**0.5)
    size, cine = f"{side} x {side} x 25", simulate_cine(3000, size=side, slices=2)
    experiment = Experiment(
        {"cine": cine}, MaskSettings(size=side, start="flat", device=bench.settings.device)
    )
    measured = experiment.measured[0]

    def preview() -> torch.Tensor:
        mask = experiment.wiener.design(experiment.budget())
        experiment.wiener.reconstruct(measured, mask)
        return mask

    yield bench.row("mask preview", size, bench.seconds(preview), bench.arithmetic_floor(preview))
    network = load_masks().networks["learned"].to(bench.device)
    work = partial(reconstruct, network, measured.to(bench.device), preview().to(bench.device))
    yield bench.row("reconstruction", size, bench.seconds(work, 5), bench.arithmetic_floor(work))
    steps = MaskLearner(experiment, ()).learn()
    floor = bench.arithmetic_floor(partial(next, steps))
    yield bench.row("mask learning, a step", size, bench.seconds(partial(next, steps), _TIMED_STEPS), floor)
    frames = scan(cine, Settings(lines=side // 5, device=bench.settings.device))
    seconds = float(np.mean([step.seconds for step, _ in islice(frames, _TIMED_STEPS)]))
    yield bench.row("k-space loop, a frame", size, seconds, bench.arithmetic_floor(partial(next, frames)))


def paper_network(bench: Bench) -> Iterator[Row]:
    """One training step on a whole cine, by our network and by the plain one with the same weights."""
    if bench.scale > 1:
        return
    network = VariationalNet(**PRESETS["paper"], dynamic=True).to(bench.device)
    optimiser = torch.optim.Adam(network.parameters())
    experiment = Experiment({"cine": simulate_cine(3000, size=65, slices=1)}, MaskSettings())
    images, mask = (
        experiment.images.to(bench.device),
        experiment.wiener.design(experiment.budget()).to(bench.device),
    )

    def step(forward: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> None:
        optimiser.zero_grad()
        (forward(images, mask) - images).abs().mean().backward()
        optimiser.step()

    floor = bench.arithmetic_floor(partial(step, network))
    ours, plain = (
        bench.seconds(partial(step, each), 3) for each in (network, partial(plain_forward, network))
    )
    yield bench.row(
        "paper network, a step", "65 x 65 x 25", ours, floor, note=f"{plain / ours:.1f} times as fast"
    )
    yield bench.row("the same in plain torch", "65 x 65 x 25", plain, floor)
