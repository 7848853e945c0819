"""What needs an NVIDIA GPU: run with `pytest -m cuda`."""

from functools import partial

import numpy as np
import pytest
import torch

from workbench import Settings
from workbench.core.model_store import read_model
from workbench.core.source import scan
from workbench.echo.caliper_points import calipers_in_pixels
from workbench.echo.networks.close_up_net import CascadeNet
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.networks.recurrent_prior import RecurrentPrior
from workbench.training import corpus
from workbench.training.landmarks import train_landmarks
from workbench.training.prior import train_prior
from workbench.training.recipe import Recipe

pytestmark = pytest.mark.usefixtures("full_precision")


def steps_of(clip, variant, **more):
    changes = {
        "landmarks": {},
        "calipers": {"task": "calipers", "calipers": calipers_in_pixels(clip.landmarks[0], clip.recording)},
        "three measures": {"task": "lvid,ivs,lvpw", "information": "entropy"},
        "calibration": {"calibration_frames": 4},
        "each sample": {"reading": "samples"},
        "live changes": {"changes": '{"4": {"samples": 3, "steps": 3, "lines": 9}}'},
    }
    return [
        (step, belief().enlarged())
        for step, belief in scan(clip.recording, Settings(**changes[variant], **more))
    ]


VARIANTS = ["landmarks", "calipers", "three measures", "calibration", "each sample", "live changes"]


def trained(kind, folder, name, device):
    recipe = Recipe(out=folder / name, corpus=folder, steps=6, clips=1, batch=2, learning_rate=0.02)
    (train_landmarks if kind is CascadeNet else partial(train_prior, recurrent=kind is RecurrentPrior))(
        recipe, torch.device(device)
    )
    return torch.nn.utils.parameters_to_vector(read_model(str(recipe.out), kind).parameters())


@pytest.mark.cuda
@pytest.mark.parametrize("kind", [CascadeNet, LinePrior, RecurrentPrior])
def test_training_runs_on_cuda(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "_SHARD_FRAMES", 2)
    assert trained(kind, tmp_path, "model", "cuda").isfinite().all()


@pytest.mark.cuda
@pytest.mark.parametrize("variant", VARIANTS)
def test_cuda_matches_the_cpu(clip, variant):
    """With lines that do not depend on rounding, since one other line changes every later frame."""
    cpu, cuda = (steps_of(clip, variant, policy="equispaced", device=device) for device in ("cpu", "cuda"))
    for (step, belief), (other, other_belief) in zip(cpu, cuda, strict=True):
        for name in ("estimate", "reference"):
            np.testing.assert_allclose(getattr(other, name), getattr(step, name), rtol=0.01)
        assert np.abs(other_belief.mean - belief.mean).mean() < 0.5
        assert np.abs(other_belief.saliency - belief.saliency).sum() < 0.2 * belief.saliency.sum(dtype=float)


@pytest.mark.cuda
def test_cuda_chooses_the_lines_that_the_cpu_does(clip):
    cpu, cuda = (steps_of(clip, "landmarks", frames=12, device=device) for device in ("cpu", "cuda"))
    np.testing.assert_array_equal([step.lines for step, _ in cuda], [step.lines for step, _ in cpu])
