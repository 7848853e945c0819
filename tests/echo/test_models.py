import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from tests.lines import keep_lines
from workbench import InputError, Settings
from workbench.core.model_store import load_model, model_path, read_model, save_model
from workbench.echo.caliper_points import calipers_in_pixels
from workbench.echo.cascade import CascadeTask
from workbench.echo.networks.beat_memory import BeatMemory
from workbench.echo.networks.close_up_net import CascadeNet
from workbench.echo.networks.line_memory import LineMemory
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.networks.recurrent_prior import RecurrentPrior
from workbench.echo.networks.scan_memory import ScanMemory
from workbench.echo.reading import read_with_gradient
from workbench.echo.samplers import FastSampler, RecurrentSampler
from workbench.echo.tasks import make_task

CPU = torch.device("cpu")


@given(lines=st.sets(st.integers(0, 255), min_size=1, max_size=12))
def test_memory_interpolates_linearly_between_acquired_lines(lines):
    lines = sorted(lines)
    row = np.random.default_rng(0).random(256, np.float32)
    mask = torch.from_numpy(np.isin(np.arange(256), lines))
    images, *_ = (
        LineMemory.empty(1, CPU)
        .record(torch.from_numpy(row).expand(1, 256, 256), mask[None])
        .interpolations()
    )
    expected = np.interp(np.arange(256), lines, row[lines]).reshape(64, 4).mean(axis=1)
    np.testing.assert_allclose(images[0][0, 7], expected, atol=1e-5)


def test_the_belief_of_the_same_phase_is_recalled():
    """A bright wall swings with a period of 12 frames, and three lines see it."""
    rows, memory = torch.arange(128.0)[:, None], BeatMemory.empty(1, CPU)
    mask = torch.from_numpy(np.isin(np.arange(256), [40, 120, 200]))[None]
    for frame in range(110):
        picture = torch.exp(-(((rows - 60 - 20 * np.sin(frame * np.pi / 6)) / 6) ** 2)).expand(128, 64)
        recalled = memory.recall(picture.T.repeat_interleave(4, dim=0)[None], mask)
        if frame == 0:
            assert (recalled.filled, recalled.images.abs().max()) == (0, 0)
        if frame > 20:
            torch.testing.assert_close(recalled.images[0, 0], picture, atol=0.05, rtol=0)
        memory.keep(picture[None], 0 * picture[None])


def test_a_prior_that_gains_recall_starts_from_nearly_the_same_beliefs(clip):
    torch.manual_seed(0)
    network, means = LinePrior([8, 8], [1], [8, 8]).eval(), []
    for change in (lambda: None, network.add_recall):
        change()
        memory = ScanMemory.empty(1, CPU)
        for frame, pixels in enumerate(clip.recording.frames[:10]):
            values, mask = torch.from_numpy(pixels / np.float32(255)), torch.arange(256) % 20 == frame
            condition, memory = network.observe(memory, values[None], mask[None])
        means.append(condition.mean.detach())
    assert 0 < (means[1] - means[0]).abs().mean() < 0.03 * means[0].mean()


def test_bfloat16_moves_the_calipers_by_far_less_than_a_pixel(clip):
    images = torch.from_numpy(clip.recording.frames[:1] / np.float32(255))
    exact, quick = (
        CascadeTask(load_model("plax-landmarks", CascadeNet, CPU, bfloat16), clip.recording)(images).points
        for bfloat16 in (False, True)
    )
    assert 0 < (exact - quick).abs().max() < 0.3


def test_a_saved_and_fused_model_computes_what_was_trained(tmp_path):
    trained = read_model("plax-landmarks", CascadeNet).eval()
    save_model(trained, tmp_path / "mine.safetensors")
    images = torch.rand(2, 256, 256, generator=torch.Generator().manual_seed(0))
    loaded = load_model(str(tmp_path / "mine.safetensors"), CascadeNet, CPU, bfloat16=False)
    torch.testing.assert_close(
        loaded.overview(images).heatmap_logits, trained.overview(images).heatmap_logits, atol=1e-3, rtol=1e-3
    )


def test_unusable_model_files_are_refused_with_the_cause(tmp_path):
    (tmp_path / "text").write_text("not a model")
    save_file({"w": torch.zeros(1)}, tmp_path / "newer", {"linewise": json.dumps({"version": 99})})
    for name, cause in [
        (tmp_path / "absent", "neither a model file"),
        (tmp_path / "text", "not a Linewise model"),
        (tmp_path / "newer", "newer Linewise"),
        ("plax-landmarks", "where a RecurrentPrior is needed"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_model(str(name), RecurrentPrior, CPU)


def test_shipped_models_have_cards_and_fit_in_20_megabytes():
    package = model_path("plax-prior").parents[2]
    models = [path for path in package.glob("*/weights/*") if path.suffix != ".md"]
    titles = [card.read_text("utf-8").partition("\n")[0] for card in package.glob("*/weights/*.md")]
    assert [any(path.stem in title for title in titles) for path in models] == [True] * 8
    assert sum(path.stat().st_size for path in package.glob("*/weights/**/*")) < 20e6


@pytest.mark.parametrize("calipers", [False, True])
def test_no_tensor_strays_from_the_chosen_device(clip, calipers):
    """The meta device refuses any operation that mixes it with the CPU, as a GPU does."""
    meta = torch.device("meta")
    points = calipers_in_pixels(clip.landmarks[0], clip.recording) if calipers else None
    task = make_task(clip.recording, Settings(task="calipers" if calipers else "lvid", calipers=points), meta)
    samplers = [
        FastSampler(load_model("plax-prior", LinePrior, meta), 0, meta),
        RecurrentSampler(RecurrentPrior([8, 8], [1], [8, 8]).eval().to(meta), 0, meta),
    ]
    for sampler in samplers * 2:
        measurement = keep_lines(
            torch.empty(256, 256, device=meta), torch.empty(256, dtype=torch.bool, device=meta)
        )
        reading, saliency = read_with_gradient(task, sampler.sample(measurement, 3, 2).mean[None], (128, 64))
    parts = [part for part in (*reading, saliency) if part is not None]
    assert {(part.device, part.dtype) for part in parts} == {(meta, torch.float32)}
