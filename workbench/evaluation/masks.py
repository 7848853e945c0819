"""The mask paper's experiments, on the public cines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from workbench import Hints, InputError, KSpace, read_kspace
from workbench.evaluation.scoring import Row
from workbench.export.files import new_file
from workbench.export.saved_masks import load_masks, shipped_masks
from workbench.io.clip import spread
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import BASELINES, MaskSettings
from workbench.mri.masks.cines import noise_map
from workbench.mri.masks.comparison import compare, held_out
from workbench.mri.masks.model import MaskModel, flat
from workbench.mri.masks.patterns import Budget
from workbench.training.masks import MaskLearner

_TEST = ("SCD0000501", "bivme_patient1")
_DESIGNED = tuple(method for method in BASELINES if method not in ("random", "uniform"))
_STILL_SIZE = 48
_STILLS = MaskSettings(
    network="compact",
    phase="still",
    pattern="ky-kx",
    size=_STILL_SIZE,
    steps=500,
    pretrain=50,
    start="flat",
    loss="complex",
)
STILL_TRIALS = {
    "no noise": _STILLS,
    "noisy patch": replace(_STILLS, noise=2.5),
    "magnitude loss": replace(_STILLS, loss="magnitude"),
}


def read_cines(data: Path, test: bool, slices: int | None = None) -> dict[str, KSpace]:
    """Each subject whole, or as this many `slices` from its middle half."""
    paths = [path for path in sorted((data / "mri" / "cine").glob("*.npz")) if (path.stem in _TEST) == test]
    if not paths:
        raise InputError(f"{data}: holds no cines in mri/cine")
    scans = {path.name: read_kspace(path) for path in paths}
    for name, scan in scans.items() if slices else ():
        middle = scan.images[len(scan.images) // 4 :][: len(scan.images) // 2 + 1]
        scans[name] = replace(scan, images=middle[spread(len(middle), slices or 1)])
    return scans


def _scores(model: MaskModel, experiment: Experiment) -> dict[str, float]:
    """Each mask's NRMSE; then the learned and the best designed one's under total variation."""
    errors = compare(model, experiment).scores["error"]
    designed = min((method for method in _DESIGNED if method in errors), key=errors.__getitem__)
    pair = replace(model, networks={method: model.networks[method] for method in ("learned", designed)})
    under_tv = compare(pair, experiment, tv=True).scores["tv_error"]
    return errors | {
        "% below random": 100 * (1 - errors["learned"] / errors["random"]),
        "% below the best designed": 100 * (1 - errors["learned"] / errors[designed]),
        "learned, TV": under_tv["learned"],
        "the best designed, TV": under_tv[designed],
    }


def learned_against_baselines(test: Mapping[str, KSpace], folders: Sequence[Path | None]) -> Iterator[Row]:
    """A row for each set of masks, then their mean."""
    rows = []
    for model in map(load_masks, folders):
        experiment = held_out(model, test)
        rows.append(_scores(model.applied_to(experiment), experiment))
        yield {"seed": model.settings.seed, **rows[-1]}
    yield {"seed": "mean", **{name: float(np.mean([row[name] for row in rows])) for name in rows[0]}}


def on_measured_data(data: Path) -> Iterator[Row]:
    """The shipped masks and network on measured phase, on real coils, and on a series that is no cycle."""
    folder = data / "mri" / "measured"
    half = read_kspace(folder / "dltg_cine.npz").images
    # It runs only from diastole to systole, and the paper's grid is a cycle.
    cycle = np.concatenate([half, half[:, -2:0:-1]], axis=1)
    coils = read_kspace(folder / "ten_coils.h5", Hints(variable="kspace", axes="coil,x,y"))
    trials = {
        "measured phase": (KSpace(cycle, np.ones(cycle.shape[1:], bool)), MaskSettings(size=65, frames=25)),
        "ten real coils": (coils, MaskSettings(rate=0.25, calibration=16)),
        "free breathing": (read_kspace(folder / "free_breathing.npz"), MaskSettings(size=65)),
    }
    for name, (scan, settings) in trials.items():
        experiment = Experiment({name: scan}, settings)
        yield {"data": name, **_scores(shipped_masks(experiment), experiment)}


def learn_still_mask(scans: Mapping[str, KSpace], settings: MaskSettings) -> MaskModel:
    learner = MaskLearner(Experiment.fitted(scans, settings), baselines=())
    for _ in learner.learn():
        pass
    return learner.model


def still_findings(scans: Mapping[str, KSpace], seeds: Sequence[int], figure: Path | None) -> Iterator[Row]:
    """Where single samples go under inhomogeneous noise, and under each loss."""
    noise, maps = noise_map(_STILL_SIZE, 1.0, "patch"), {}
    radius = Budget(torch.ones(1, *noise.shape, dtype=torch.bool), _STILLS.rate).radius
    for name, settings in STILL_TRIALS.items():
        learned = [learn_still_mask(scans, replace(settings, seed=seed)).probabilities for seed in seeds]
        maps[name] = flat(torch.stack(learned).mean(dim=0))
        yield {
            "trial": name,
            "probability in the patch": ", ".join(f"{each[0][noise == 1].mean():.2f}" for each in learned),
            "mean radius": ", ".join(f"{(each * radius).sum() / each.sum():.3f}" for each in learned),
        }
    if figure:
        _draw_findings(noise.numpy(), maps, figure)


def _draw_findings(noise: np.ndarray, maps: Mapping[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.5, 3.1), layout="constrained")
    axes = figure.subplots(1, len(maps))
    for panel, (title, probabilities) in zip(axes, maps.items(), strict=True):
        image = panel.imshow(probabilities, vmin=0, vmax=1)
        panel.contour(
            noise, [0.5], colors="white", linewidths=0.8, linestyles="solid" if "patch" in title else "dotted"
        )
        panel.set(title=title.capitalize(), xlabel="kx", ylabel="ky", xticks=[], yticks=[])
    figure.colorbar(image, ax=axes, label="Learned probability")
    with new_file(path) as partial:
        figure.savefig(partial, dpi=90)
