"""Benchmarks of the k-space half."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import torch

from workbench.core.source import scan
from workbench.evaluation.bench.features import LEARNING_STEPS, steady
from workbench.evaluation.bench.timing import Bench
from workbench.evaluation.plain_variational import plain_forward
from workbench.evaluation.scoring import Row
from workbench.export.saved_masks import load_masks
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.comparison import recovered
from workbench.mri.networks.variational import PRESETS, VariationalNet
from workbench.training.masks import MaskLearner


def timings(bench: Bench) -> Iterator[Row]:
    side, size, cine = bench.cine_side, bench.cine_size, bench.cine
    experiment = Experiment(
        {"cine": cine}, MaskSettings(size=side, frames=25, start="flat", device=bench.settings.device)
    )
    measured = experiment.cine(0)

    def preview() -> torch.Tensor:
        mask = experiment.wiener.design(experiment.budget())
        experiment.wiener.reconstruct(measured.truth, mask)
        return mask

    yield bench.row("mask preview", size, bench.seconds(preview), bench.arithmetic_floor(preview))
    network = load_masks().networks["learned"].to(bench.device)
    work = partial(recovered, network, measured.to(bench.device), preview().to(bench.device))
    yield bench.row("reconstruction", size, bench.seconds(work, 5), bench.arithmetic_floor(work))
    steps = MaskLearner(experiment, ()).learn()
    floor = bench.arithmetic_floor(partial(next, steps))
    yield bench.row("mask learning, a step", size, bench.seconds(partial(next, steps), LEARNING_STEPS), floor)
    frames = scan(cine, bench.cine_settings)
    seconds = steady([step.seconds for step, _ in islice(frames, cine.frame_count - 1)])
    yield bench.row("k-space loop, a frame", size, seconds, bench.arithmetic_floor(partial(next, frames)))


def paper_network(bench: Bench) -> Iterator[Row]:
    """One training step on a whole cine, by our network and by the plain one with the same weights."""
    if bench.scale > 1:
        return
    network = VariationalNet(**PRESETS["paper"], dynamic=True).to(bench.device)
    optimiser = torch.optim.Adam(network.parameters())
    experiment = Experiment({"cine": bench.cine}, MaskSettings(size=65, frames=25))
    images, mask = (
        experiment.cine(0).truth[None].to(bench.device),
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
        "paper network, a step", bench.cine_size, ours, floor, note=f"{plain / ours:.1f} times as fast"
    )
    yield bench.row("the same in plain torch", bench.cine_size, plain, floor)
