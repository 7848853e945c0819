import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from workbench import InputError, measure
from workbench.core.device import choose_device
from workbench.echo.caliper_points import calipers_in_pixels
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.comparison import compare
from workbench.training.masks import MaskLearner


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_auto_takes_the_best_device(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device().type == expected


@pytest.mark.parametrize("name", ["tpu", "cuda:99", "cpu:x"])
def test_a_missing_device_is_named(name):
    with pytest.raises(InputError, match=name):
        choose_device(name)


class SeenTypes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.types = set()

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        self.types |= {each.dtype for each in (*arguments, result) if isinstance(each, torch.Tensor)}
        return result


@pytest.mark.parametrize("variant", ["landmarks", "calipers", "calibration"])
def test_a_float64_clip_brings_no_float64_to_the_device(clip, clip_file, tmp_path, variant):
    """Apple's GPUs refuse it."""
    np.save(
        path := tmp_path / "clip.npy",
        pytest.importorskip("pydicom").dcmread(clip_file).pixel_array.astype(np.float64),
    )
    settings = {
        "calipers": {"task": "calipers", "calipers": calipers_in_pixels(clip.landmarks[0], clip.recording)},
        "calibration": {"calibration_frames": 4},
    }
    with SeenTypes() as seen:
        measure(path, frames=5, **settings.get(variant, {}))
    assert torch.float32 in seen.types
    assert torch.float64 not in seen.types


def learn_and_compare(cine, device):
    settings = MaskSettings(size=24, frames=8, steps=4, start="flat", device=device)
    experiment = Experiment({"cine": cine}, settings)
    learner = MaskLearner(experiment, ())
    list(learner.learn())
    run = measure(cine, lines=5, policy="equispaced", device=device)
    return (
        learner.model.losses["learned"],
        compare(learner.model, experiment, device).reconstructions["learned"],
        [step.error for step in run.steps],
    )


def test_kspace_work_leaves_an_apple_gpu_alone(cine, monkeypatch):
    """This machine has none, so any tensor sent there would raise."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device().type == "mps"
    for found, expected in zip(learn_and_compare(cine, "auto"), learn_and_compare(cine, "cpu"), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.cuda
def test_kspace_work_on_cuda_matches_the_cpu(cine):
    for found, expected in zip(learn_and_compare(cine, "cuda"), learn_and_compare(cine, "cpu"), strict=True):
        assert np.linalg.norm(np.subtract(found, expected)) < 0.01 * np.linalg.norm(expected)


@pytest.mark.cuda
def test_the_papers_sampler_on_cuda_matches_the_cpu(clip):
    cpu, cuda = (
        measure(clip.recording, sampler="dps", policy="equispaced", frames=2, samples=2, device=device)
        for device in ("cpu", "cuda")
    )
    assert np.abs(cuda.beliefs[1].mean - cpu.beliefs[1].mean).mean() < 2


def test_a_scan_neither_reads_nor_changes_the_precision_that_its_host_chose(clip, full_precision):
    seen = []

    def brightness(images):
        seen.append((torch.backends.cudnn.conv.fp32_precision, torch.backends.cudnn.rnn.fp32_precision))
        return images.mean(dim=(1, 2))

    before = (torch.backends.cudnn.conv.fp32_precision, torch.backends.cudnn.rnn.fp32_precision)
    assert len(measure(clip.recording, frames=2, task=brightness).steps) == 2
    assert set(seen) == {before}
