"""A CUDA graph repeats operations and skips Python. `Tape` does the same, so any machine can test it."""

from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from workbench import Settings, replay
from workbench.echo.caliper_points import format_calipers
from workbench.loop import scan
from workbench.models.landmark_net import LandmarkNet
from workbench.models.line_prior import LinePrior
from workbench.models.store import read_model
from workbench.training import corpus
from workbench.training.landmarks import train_landmarks
from workbench.training.prior import train_prior
from workbench.training.recipe import Recipe

HOST_TRAFFIC = ("lift_fresh", "_local_scalar_dense", "nonzero", "masked_select")


class Tape(TorchDispatchMode):
    """Recording must run the operations to learn their shapes, so the first replay is already done."""

    def __init__(self):
        super().__init__()
        self.operations, self.replays = [], 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        assert function.overloadpacket.__name__ not in HOST_TRAFFIC, function
        result = function(*arguments, **(keywords or {}))
        if function.namespace == "aten":
            self.operations.append((function, arguments, keywords or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for function, arguments, keywords, result in self.operations * (self.replays > 1):
            fresh = function(*arguments, **keywords)
            for kept, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                if isinstance(kept, torch.Tensor) and kept.data_ptr() != new.data_ptr():
                    kept.data.copy_(new)


@pytest.fixture
def use_tapes(monkeypatch):
    """Call it to make the CPU take CUDA's route. Returns the list of the tapes recorded."""
    tapes, plain = [], replay.Replayed.__init__

    def with_a_stream(self, work, device):
        plain(self, work, device)
        self._stream = Mock()

    def start():
        monkeypatch.setattr(replay.Replayed, "__init__", with_a_stream)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: tapes.append(Tape()) or tapes[-1])
        monkeypatch.setattr(torch.cuda, "graph", lambda tape, **_: tape)
        monkeypatch.setattr(torch.cuda, "stream", nullcontext)
        monkeypatch.setattr(torch.cuda, "current_stream", Mock())
        return tapes

    return start


def steps_of(clip, variant, **more):
    changes = {
        "landmarks": {},
        "calipers": {"task": "calipers", "calipers": format_calipers(clip.landmarks[0], clip.recording)},
        "three measures": {"task": "lvid,ivs,lvpw", "information": "entropy"},
        "patient prior": {"calibration_frames": 4},
        "live changes": {"changes": '{"4": {"samples": 3, "steps": 3, "lines": 9}}'},
    }
    return list(scan(clip.recording, Settings(**changes[variant], **more)))


VARIANTS = ["landmarks", "calipers", "three measures", "patient prior", "live changes"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_replayed_frame_equals_a_plain_one(clip, variant, use_tapes):
    plain = steps_of(clip, variant, frames=8, device="cpu")
    tapes = use_tapes()
    replayed = steps_of(clip, variant, frames=8, device="cpu")
    assert [tape.replays for tape in tapes] == ([2] * 4 if variant == "live changes" else [6] * 2)
    for (step, belief), (other, other_belief) in zip(plain, replayed, strict=True):
        for name in ("lines", "estimate", "reference", "margin", "view"):
            np.testing.assert_allclose(getattr(other, name), getattr(step, name), rtol=1e-4, atol=1e-6)
        np.testing.assert_allclose(other_belief.mean, belief.mean, atol=1)


def trained(kind, folder, name, device):
    recipe = Recipe(out=folder / name, corpus=folder, steps=6, clips=1, batch=2, learning_rate=0.02)
    train, other = (train_prior, "plax-landmarks") if kind is LinePrior else (train_landmarks, "plax-prior")
    train(recipe, torch.device(device), other)
    return torch.nn.utils.parameters_to_vector(read_model(str(recipe.out), kind).parameters())


@pytest.mark.parametrize("kind", [LandmarkNet, LinePrior])
def test_replayed_training_equals_plain_training(kind, tmp_path, use_tapes, monkeypatch):
    monkeypatch.setattr(corpus, "_SHARD_FRAMES", 28)
    plain = trained(kind, tmp_path, "plain", "cpu")
    tapes = use_tapes()
    torch.testing.assert_close(trained(kind, tmp_path, "replayed", "cpu"), plain, atol=1e-4, rtol=1e-3)
    assert [tape.replays for tape in tapes] == [4]


@pytest.mark.cuda
@pytest.mark.parametrize("kind", [LandmarkNet, LinePrior])
def test_training_runs_on_cuda(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "_SHARD_FRAMES", 28)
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
