"""A CUDA graph repeats operations and skips Python. A traced graph does the same, on any machine."""

import numpy as np
import pytest
from torch.fx.experimental.proxy_tensor import make_fx

from workbench import Settings, samplers
from workbench.echo import perception
from workbench.echo.caliper_points import format_calipers
from workbench.loop import scan


class Traced:
    """Tracing itself refuses to read a value from a tensor."""

    def __init__(self, work, device):
        self.work, self.calls = work, 0

    def __call__(self, *inputs):
        self.calls += 1
        if self.calls < 3:
            return self.work(*inputs)
        if self.calls > 3:
            return self.graph(*inputs)
        outputs = []
        self.graph = make_fx(lambda *given: outputs.extend(self.work(*given)) or tuple(outputs))(*inputs)
        assert "lift_fresh" not in self.graph.code, "a list or an array is copied to the device in each frame"
        return outputs


def steps_of(clip, variant, **more):
    changes = {
        "landmarks": {},
        "calipers": {"task": "calipers", "calipers": format_calipers(clip.landmarks[0], clip.recording)},
        "three measures": {"task": "lvid,ivs,lvpw", "information": "entropy"},
        "online prior": {"online_prior": True},
        "live changes": {"changes": '{"8": {"samples": 3, "steps": 4}, "9": {"samples": 6}}'},
    }
    return list(scan(clip.recording, Settings(**changes[variant], **more)))


@pytest.mark.parametrize("variant", ["landmarks", "calipers"])
def test_a_replayed_frame_equals_a_plain_one(clip, variant, monkeypatch):
    plain = steps_of(clip, variant, frames=7, device="cpu")
    for module in (samplers, perception):
        monkeypatch.setattr(module, "Replayed", Traced)
    replayed = steps_of(clip, variant, frames=7, device="cpu")
    for (step, belief), (other, other_belief) in zip(plain, replayed, strict=True):
        for name in ("lines", "estimate", "reference", "margin", "view"):
            np.testing.assert_allclose(getattr(other, name), getattr(step, name), rtol=1e-4, atol=1e-6)
        np.testing.assert_allclose(other_belief.mean, belief.mean, atol=1)


@pytest.mark.cuda
@pytest.mark.parametrize(
    "variant", ["landmarks", "calipers", "three measures", "online prior", "live changes"]
)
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
    for (step, _), (other, _) in zip(cpu, cuda, strict=True):
        np.testing.assert_array_equal(other.lines, step.lines)
