import json
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pytest
import torch

from sample_data.cine import simulate_cine
from tests.io.kspace.scans import coil_spectra, error
from workbench import Hints, InputError, KSpace, read_kspace
from workbench.core.model_store import read_model
from workbench.evaluation.masks import STILL_TRIALS, learn_still_mask
from workbench.export.saved_masks import load_masks, save_masks
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import BASELINES, MaskSettings
from workbench.mri.masks import patterns
from workbench.mri.masks.cines import noise_map
from workbench.mri.networks.unrolled import UnrolledNet
from workbench.training import cine_examples, mask_tuning, masks
from workbench.training.mask_progress import learn_in, save_progress
from workbench.training.masks import MaskLearner

SMALL = MaskSettings(size=12, frames=4, steps=4, rate=0.34, device="cpu")


@pytest.fixture(autouse=True)
def little_tuning(monkeypatch):
    monkeypatch.setattr(masks, "_TUNING_BATCHES", 1)
    monkeypatch.setattr(
        mask_tuning, "densities", lambda stills, every=mask_tuning.densities: every(stills)[::5]
    )
    monkeypatch.setattr(patterns, "_STRIDES", 1)


def learner(scan, baselines=(), **changes):
    return MaskLearner(Experiment({"cine": scan}, replace(SMALL, **changes)), baselines)


def test_every_method_has_the_same_count_and_training_and_only_lines_that_exist(cine, tmp_path):
    acquired = cine.acquired.copy()
    acquired[:, 7:9] = False
    list(learn_in(tmp_path, learner(replace(cine, acquired=acquired), BASELINES, finetune=True)))
    model = load_masks(tmp_path)
    assert list(model.networks) == ["learned", *BASELINES]
    for method, mask in model.masks.items():
        assert (mask.sum(dim=1).flatten().tolist(), len(model.losses[method])) == ([4] * 4, 4)
        assert mask[:, 6].all()
        assert not mask[:, 1:3].any()
    assert len({network.logarithms.sum().item() for network in model.networks.values()}) > 3


@pytest.mark.parametrize("turns", [2, 6, 11, 16, 17])
def test_a_resumed_training_ends_exactly_as_an_unbroken_one(cine, tmp_path, turns):
    training = {"network": "compact", "pretrain": 3} if turns % 2 == 0 else {}
    whole, broken, resumed = (learner(cine, ("dense",), **training) for _ in range(3))
    list(whole.learn())
    list(islice(broken.learn(), turns))
    save_progress(broken, tmp_path)
    list(learn_in(tmp_path, resumed))
    assert resumed.model.losses == whole.model.losses
    assert torch.equal(resumed.model.probabilities, whole.model.probabilities)


def test_other_settings_do_not_replace_a_training_unasked(cine, tmp_path):
    list(learn_in(tmp_path, learner(cine)))
    with pytest.raises(InputError, match="already holds a set of masks"):
        next(learn_in(tmp_path, learner(cine, seed=1)))
    list(learn_in(tmp_path, learner(cine, seed=1), overwrite=True))
    assert load_masks(tmp_path).settings.seed == 1


def test_scattered_samples_are_not_passed_off_as_lines(cine):
    scattered = replace(
        cine, acquired=torch.rand(8, 24, 24, generator=torch.Generator().manual_seed(0)).numpy() < 0.5
    )
    with pytest.raises(InputError, match="ky-kx"):
        learner(scattered)


def test_a_still_mask_learns_to_avoid_a_noisy_patch_of_kspace():
    scans = {str(seed): simulate_cine(seed, frames=2, size=48) for seed in range(3)}
    patch = noise_map(20, 1.0, "patch") == 1
    clean, noisy = (
        learn_still_mask(scans, replace(STILL_TRIALS[name], size=20, steps=240, pretrain=0)).probabilities[0]
        for name in ("no noise", "noisy patch")
    )
    assert clean[patch].mean() > clean.mean()
    assert noisy[patch].mean() < 0.5 * noisy.flip(0, 1).roll((1, 1), (0, 1))[patch].mean()
    assert noisy[patch].mean() < 0.5 * clean[patch].mean()


@pytest.mark.parametrize(
    "changed",
    [lambda images: images.swapaxes(-1, -2), lambda images: images[:, ::-1], lambda images: images[::-1]],
)
def test_the_same_values_in_another_order_do_not_resume_a_training(cine, tmp_path, changed):
    list(learn_in(tmp_path, learner(cine, start="flat")))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="other scans or axes;"):
        next(learn_in(tmp_path, learner(replace(cine, images=changed(cine.images).copy()), start="flat")))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_other_code_does_not_resume_a_training(cine, tmp_path, monkeypatch):
    save_progress(learner(cine), tmp_path)
    monkeypatch.setattr(masks, "own_code", lambda: "edited")
    with pytest.raises(InputError, match="other Linewise code;"):
        next(learn_in(tmp_path, learner(cine)))


def test_an_old_checkpoint_does_not_resume_over_masks_saved_since(cine, tmp_path):
    list(learn_in(tmp_path, learner(cine, start="flat")))
    save_masks(load_masks(), tmp_path, overwrite=True)
    with pytest.raises(InputError, match="already holds"):
        next(learn_in(tmp_path, learner(cine, start="flat")))


def test_a_mask_is_saved_with_its_start_and_its_account(cine, tmp_path):
    acquired = cine.acquired.copy()
    acquired[:, 7] = False
    trained = learner(replace(cine, acquired=acquired))
    list(learn_in(tmp_path, trained))
    model = load_masks(tmp_path)
    model.redraw_start()
    assert torch.equal(model.start, trained.model.start)
    assert json.loads((tmp_path / "masks.json").read_text())["account"] == model.account


def test_a_mask_that_does_not_beat_its_start_is_that_start_and_says_so(cine, monkeypatch):
    gains = masks.expected_gains
    # Learning is told the opposite of the truth, and goes all the way.
    monkeypatch.setattr(masks, "expected_gains", lambda *parts, **more: 1 / (gains(*parts, **more) + 1e-6))
    monkeypatch.setattr(masks, "_WAY", (8.0,))
    trained = learner(cine, size=20, frames=8, steps=25)
    list(trained.learn())
    model = trained.model
    assert torch.equal(model.masks["learned"], model.start)
    assert model.account == "Learning did not improve on its designed start, so the mask is that start."
    assert model.titles["learned"] == "Designed start, unchanged by training"


@pytest.mark.parametrize(
    ("by_network", "by_tv", "kept"),
    [([0.9, 0.92, 0.9], 1.0, "drawn"), ([0.7, 1.1, 1.05], 1.0, "start"), ([0.9, 0.92, 0.9], 1.1, "start")],
)
def test_a_learned_mask_must_win_across_slices_and_hold_under_total_variation(
    monkeypatch, by_network, by_tv, kept
):
    trained, slices = learner(simulate_cine(0, 4, 16, 3)), cycle(by_network)

    def errors(solver, examples, mask):
        """As shares of the start's."""
        is_start = trained.model.start is None or mask is trained.model.start
        is_checked = examples is not trained._tuning
        for _ in examples:
            yield 1.0 if is_start else next(slices) if is_checked else by_tv

    monkeypatch.setattr(trained, "_rms", errors)
    list(trained.learn())
    origin = trained.model.origins["learned"]
    assert (origin["kept"], origin["gain"]) == (kept, pytest.approx(1 - np.mean(by_network)))
    assert ("not consistently" in trained.model.account) == (kept == "start")


def test_a_race_drops_a_mask_that_is_steadily_behind_and_finishes_a_close_one():
    base, scored = np.linspace(1, 3, 12), []

    def errors(shares):
        for value in base * shares:
            scored.append(value)
            yield value

    score = mask_tuning.racing(errors)
    assert score(1.0) == pytest.approx(2)
    assert (score(1.01), len(scored)) == (np.inf, 12 + 4)
    assert score(np.tile([1.02, 0.97], 6)) < 2


def test_learning_finds_the_lines_that_no_designed_density_would():
    """A grating far out in k-space flickers, and the centre is still."""
    rng, rows = np.random.default_rng(0), np.arange(32)[:, None]
    flicker = rng.standard_normal((3, 8, 1, 8)) * np.exp(2j * np.pi * rows * 11 / 32)
    images = (2 + flicker + 0.02 * rng.standard_normal((3, 8, 32, 8))).astype(np.complex64)
    scan = KSpace(images, np.ones((8, 32, 8), bool))
    trained = MaskLearner(
        Experiment({"grating": scan}, MaskSettings(steps=100, rate=0.25, loss="complex")), ()
    )
    list(trained.learn())
    model = trained.model
    assert model.masks["learned"][:, 27].sum() >= model.start[:, 27].sum() + 3
    assert model.origins["learned"]["gain"] > 0.2
    assert model.account.startswith("Learning lowered the error by")


def test_a_scans_own_coils_are_kept_at_its_own_size(cine):
    images = cine.images[0, ..., 2:20]
    scan = read_kspace(np.stack([coil_spectra(frame, 4) for frame in images]), Hints(axes="frame,coil,y,x"))
    experiment = Experiment({"coils": scan}, MaskSettings())
    whole, strip = experiment.cine(0), experiment.cine(0, slice(4, 12))
    assert whole.coil_images.shape == (8, 4, 24, 18)
    assert error(whole.truth.numpy(), images / np.sqrt(np.mean(abs(images) ** 2))) < 0.02
    torch.testing.assert_close(strip.coil_images, whole.coil_images[..., 4:12])
    assert len(Experiment({"coils": scan}, MaskSettings(coils=1)).cine(0).maps) == 1


@pytest.mark.parametrize("stills", [0, 1])
def test_the_reconstruction_trains_and_resumes_from_its_command(
    linewise, cine_file, tmp_path, monkeypatch, stills
):
    monkeypatch.setattr(cine_examples, "_CINE_GRIDS", ((6, 40),))
    monkeypatch.setattr(cine_examples, "_STILL_ROWS", (40,))
    command = (
        "train",
        "reconstruction",
        cine_file,
        "--out",
        tmp_path / "net.safetensors",
        "--clips=1",
        "--batch=2",
        f"--stills={stills}",
    )
    assert linewise(*command, "--steps=1")[0] == 0
    first = read_model(str(tmp_path / "net.safetensors"), UnrolledNet)
    assert "Resuming after step 1" in linewise(*command, "--steps=2")[1]
    second = read_model(str(tmp_path / "net.safetensors"), UnrolledNet)
    for part, is_trained in (("predictors", not stills), ("still_predictors", stills)):
        before, after = (getattr(network, part)[0].head.weight for network in (first, second))
        assert torch.equal(before, after) != is_trained
