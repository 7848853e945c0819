"""The mask paper's experiments, on the public cines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from workbench import InputError, KSpace, Settings, read_kspace
from workbench.core.source import scan
from workbench.evaluation.scoring import Row
from workbench.export.files import new_file
from workbench.export.saved_masks import load_masks
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.cines import noise_map
from workbench.mri.masks.comparison import compare, nrmse
from workbench.mri.masks.model import MaskModel, flat
from workbench.mri.masks.patterns import Budget, densities, strides
from workbench.mri.networks.variational import reconstruct
from workbench.training.masks import MaskLearner

_TEST = ("SCD0000501", "bivme_patient1")
_STILLS = MaskSettings(pattern="ky-kx", size=48, steps=500, pretrain=50, start="flat", loss="complex")
STILL_TRIALS = {
    "no noise": _STILLS,
    "noisy patch": replace(_STILLS, noise=2.5),
    "magnitude loss": replace(_STILLS, loss="magnitude"),
}


def read_cines(data: Path, test: bool) -> dict[str, KSpace]:
    paths = [path for path in sorted((data / "mri" / "cine").glob("*.npz")) if (path.stem in _TEST) == test]
    if not paths:
        raise InputError(f"{data}: holds no cines in mri/cine")
    return {path.name: read_kspace(path) for path in paths}


def _gains(errors: Mapping[str, float]) -> Row:
    below = {
        f"% below {rival}": 100 * (1 - errors["learned"] / errors[rival])
        for rival in ("random", "interleaved_vd")
    }
    return {**errors, **below}


def learned_against_baselines(test: Mapping[str, KSpace], folders: Sequence[Path | None]) -> Iterator[Row]:
    """A row of NRMSE for each set of masks, then their mean."""
    errors = []
    for model in map(load_masks, folders):
        errors.append(compare(model, Experiment(test, model.settings)).scores["error"])
        yield {"seed": model.settings.seed} | _gains(errors[-1])
    yield {"seed": "mean"} | _gains(
        {method: float(np.mean([each[method] for each in errors])) for method in errors[0]}
    )


def with_measured_phase(data: Path) -> Iterator[Row]:
    """The shipped masks on the one cine with real phase, and on it with that phase frozen in time."""
    model, half = load_masks(), read_kspace(data / "mri" / "measured" / "dltg_cine.npz").images
    # It runs only from diastole to systole, and masks are for a cycle.
    measured = np.concatenate([half, half[:, -2:0:-1]], axis=1)
    frozen = np.abs(measured) * np.exp(1j * np.angle(measured.mean(axis=1, keepdims=True)))
    for phase, images in (("frozen", frozen), ("measured", measured)):
        scans = {phase: KSpace(images, np.ones(images.shape[1:], bool))}
        yield {"phase": phase} | _gains(compare(model, Experiment(scans, model.settings)).scores["error"])


def closed_form(train: Mapping[str, KSpace], test: Mapping[str, KSpace]) -> Row:
    """The same contest with the Wiener filter in place of the networks; "learned" is its design."""
    fitted, held_out = (Experiment(scans, MaskSettings()) for scans in (train, test))
    wiener, budget, generator = fitted.wiener, fitted.budget(), torch.Generator().manual_seed(0)

    def error(mask: torch.Tensor, cines: torch.Tensor = fitted.images[::6]) -> float:
        return float(
            np.mean(
                [nrmse(wiener.reconstruct(cine, mask).abs().numpy(), cine.abs().numpy()) for cine in cines]
            )
        )

    interleaved = [shape._replace(stride=stride) for shape in densities() for stride in strides(25)[:10]]
    families = {"random": densities() * 3, "interleaved_vd": interleaved}
    masks = {
        name: min((each.draw(budget, generator) for each in family), key=error)
        for name, family in families.items()
    }
    return _gains(
        {
            name: error(mask, held_out.images)
            for name, mask in ({"learned": wiener.design(budget)} | masks).items()
        }
    )


def adaptive(test: Mapping[str, KSpace]) -> Row:
    """Lines chosen by the loop for each cine, reconstructed as it goes and then by a shipped network."""
    model = load_masks()
    experiment, rows = Experiment(test, model.settings), []
    for cine in experiment.images:
        own = KSpace(cine[None].numpy(), np.ones(cine.shape, bool))
        steps = [step for step, _ in scan(own, Settings(lines=experiment.budget().count))]
        mask = torch.from_numpy(np.array([step.lines for step in steps]))[..., None]
        found = reconstruct(model.networks["random"], cine, mask)
        rows.append((steps[-1].error, nrmse(found.abs().numpy(), cine.abs().numpy())))  # type: ignore[attr-defined]
    return dict(zip(("live, last frame", "network, whole cine"), np.mean(rows, axis=0).tolist(), strict=True))


def learn_still_mask(scans: Mapping[str, KSpace], settings: MaskSettings) -> MaskModel:
    learner = MaskLearner(Experiment.fitted(scans, settings), baselines=())
    for _ in learner.learn():
        pass
    return learner.model


def still_findings(scans: Mapping[str, KSpace], seeds: Sequence[int], figure: Path | None) -> Iterator[Row]:
    """Where single samples go under inhomogeneous noise, and under each loss."""
    noise, maps = noise_map(_STILLS.size, 1.0, "patch"), {}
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
