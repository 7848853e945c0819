from dataclasses import replace
from itertools import islice

import pytest
import torch

from sample_data.cine import simulate_cine
from workbench import InputError
from workbench.evaluation.masks import STILL_TRIALS, learn_still_mask
from workbench.export.saved_masks import load_masks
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
