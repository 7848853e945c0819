import json
from dataclasses import replace
from itertools import islice

import pytest
import torch

from sample_data.cine import simulate_cine
from workbench import InputError
from workbench.evaluation.masks import STILL_TRIALS, learn_still_mask
from workbench.export.saved_masks import load_masks, save_masks
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import BASELINES, MaskSettings
from workbench.mri.masks.cines import noise_map
from workbench.training import mask_tuning, masks
from workbench.training.mask_progress import learn_in, save_progress
from workbench.training.masks import MaskLearner

SMALL = MaskSettings(size=12, frames=4, steps=4, rate=0.34, device="cpu")


@pytest.fixture(autouse=True)
def little_tuning(monkeypatch):
    monkeypatch.setattr(masks, "_TUNING_BATCHES", 1)
    monkeypatch.setattr(mask_tuning, "densities", lambda every=mask_tuning.densities: every()[::5])


def learner(scan, baselines=(), **changes):
    return MaskLearner(Experiment({"cine": scan}, replace(SMALL, **changes)), baselines)


def test_every_method_has_the_same_count_and_training_and_only_lines_that_exist(cine, tmp_path):
    acquired = cine.acquired.copy()
    acquired[:, 7:9] = False
    list(learn_in(tmp_path, learner(replace(cine, acquired=acquired), BASELINES)))
    model = load_masks(tmp_path)
    assert list(model.networks) == ["learned", *BASELINES]
    for method, mask in model.masks.items():
        assert (mask.sum(dim=1).flatten().tolist(), len(model.losses[method])) == ([4] * 4, 4)
        assert mask[:, 6].all()
        assert not mask[:, 1:3].any()
    assert len({network.momentum.sum().item() for network in model.networks.values()}) > 3


@pytest.mark.parametrize("turns", [2, 6, 14, 17, 23])
def test_a_resumed_training_ends_exactly_as_an_unbroken_one(cine, tmp_path, turns):
    whole, broken, resumed = (learner(cine, ("random",), pretrain=3) for _ in range(3))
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


def test_a_mask_claims_only_what_training_chose(cine, tmp_path):
    acquired = cine.acquired.copy()
    acquired[:, 7] = False
    trained = learner(replace(cine, acquired=acquired))
    list(learn_in(tmp_path, trained))
    model = load_masks(tmp_path)
    model.redraw_start()
    assert torch.equal(model.start, trained.model.start)
    assert json.loads((tmp_path / "masks.json").read_text())["account"] == model.account

    mask = model.masks["learned"] = model.start.clone()
    assert model.titles["learned"] == "Designed start, unchanged by training"
    assert model.account.startswith("All the mask's 16 lines are its designed start; training chose none.")
    mask[0, mask[0].int().argmax()], mask[0, 1] = False, True
    assert model.titles["learned"] == "Designed start, 1 of 16 lines learned"
