import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from workbench import InputError, measure
from workbench.core.model_store import model_path, read_model
from workbench.echo.networks.close_up_net import CascadeNet
from workbench.echo.networks.landmark_net import LandmarkNet
from workbench.echo.sector import Sector
from workbench.echo.window import in_plane
from workbench.io.datasets import list_clips
from workbench.published.denoiser import ZeaUNet
from workbench.training import corpus
from workbench.training.dps_prior import train_dps_prior
from workbench.training.fit import fit
from workbench.training.landmarks import train_landmarks
from workbench.training.own_clips import own_items
from workbench.training.prior import train_prior
from workbench.training.recipe import Recipe
from workbench.training.views import View

CPU = torch.device("cpu")


def test_augmentation_moves_points_with_the_image():
    torch.manual_seed(0)
    change = View.draw(12)
    frames = torch.zeros(12, 256, 256, dtype=torch.uint8)
    frames[:, 148:153, 98:103] = 255
    images = change.images(frames, (256, 256))
    cells = torch.arange(256.0)
    found = torch.stack([images.sum(2) @ cells, images.sum(1) @ cells], dim=1) / images.sum((1, 2))[:, None]
    torch.testing.assert_close(
        change.points(torch.tensor([[[150.0, 100.0]]]).expand(12, 1, 2))[:, 0], found, atol=0.3, rtol=0
    )


def test_cropping_and_mirroring_keep_true_positions():
    torch.manual_seed(0)
    change = View.draw(12)
    change = change._replace(warp=0 * change.warp)
    points, extent = 255 * torch.rand(12, 4, 2), torch.tensor([[1, 15], [-0.7, 0.6]]).expand(12, 2, 2)
    torch.testing.assert_close(
        in_plane(change.sector(extent), change.points(points)),
        in_plane(Sector((0, 0), (-0.7, 0.6), (1, 15)), points),
        atol=1e-3,
        rtol=0,
    )


def test_fitting_lowers_the_loss_and_resumes(tmp_path):
    torch.manual_seed(0)
    images, values = torch.rand(2, 128, 64), []

    def fit_until(steps):
        network = LandmarkNet([4, 8], [1])

        def losses():
            loss = sum((output - 1).square().mean() for output in network(images))
            values.append(loss.item())
            return {"view": loss}

        fit(network, losses, Recipe(out=tmp_path / "m.safetensors", steps=steps, learning_rate=0.05))

    fit_until(40)
    fit_until(43)
    assert len(values) == 43
    assert values[40] < 0.2 * values[0]


def test_a_training_with_minutes_ends_early_at_a_low_rate(tmp_path, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr("workbench.training.fit.time", SimpleNamespace(monotonic=lambda: next(clock)))
    network, images = LandmarkNet([4, 8], [1]), torch.rand(2, 128, 64)
    recipe = Recipe(out=tmp_path / "m.safetensors", steps=1000, minutes=1)
    fit(network, lambda: {"view": network(images).view_logits.square().mean()}, recipe)
    done, (*_, adam), _ = torch.load(tmp_path / "m.checkpoint")
    assert 10 < done <= 60
    assert adam["param_groups"][0]["lr"] < 0.03 * recipe.learning_rate


@pytest.mark.parametrize(("role", "recurrent"), [("task", False), ("prior", False), ("prior", True)])
def test_training_writes_a_model_that_a_run_can_use(
    role, recurrent, clip, finished_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(corpus, "_SHARD_FRAMES", 20)
    out = tmp_path / "mine.safetensors"
    if role == "task":
        train_landmarks(
            Recipe(out=out, corpus=tmp_path, steps=2, clips=4, batch=4, init="plax-landmarks"),
            CPU,
        )
        assert read_model(str(out), CascadeNet).config == read_model("plax-landmarks", CascadeNet).config
    else:
        train_prior(
            Recipe(out=out, corpus=tmp_path, steps=2, clips=1, batch=2), CPU, "plax-landmarks", recurrent
        )
    run = measure(clip.recording, frames=2, **{role: str(out)})
    assert run.models[role] != finished_run.models[role]
    assert np.isfinite(run.steps[1].estimate).all()
    assert run.steps[1].estimate[0] != finished_run.steps[1].estimate[0]


def test_one_command_trains_every_shipped_model_and_a_rerun_changes_none(
    linewise, clip, tmp_path, monkeypatch
):
    monkeypatch.setattr(corpus, "_SHARD_FRAMES", 20)
    command = "train", "shipped", "--out", tmp_path / "models", "--share=0.00006", "--device=cpu"
    assert linewise(*command)[0] == 0
    models = {path.stem: path for path in (tmp_path / "models").glob("plax-*.safetensors")}
    assert set(models) == {path.stem for path in model_path("plax-prior").parent.glob("*.safetensors")}
    run = measure(
        clip.recording, frames=1, task=str(models["plax-landmarks"]), prior=str(models["plax-prior"])
    )
    assert np.isfinite(run.steps[0].estimate).all()
    before = [path.read_bytes() for path in models.values()]
    code, printed, _ = linewise(*command)
    assert (code, printed.count("Resuming")) == (0, 4)
    assert [path.read_bytes() for path in models.values()] == before


@pytest.fixture
def labels(clip, clip_file, tmp_path):
    names = [
        f"{point}_{axis}"
        for point in ("septum_rv", "septum_lv", "wall_lv", "wall_outer")
        for axis in ("row", "column")
    ]
    rows = [["clip", "frame", *names]] + [
        [
            clip_file.name,
            frame,
            *np.transpose(clip.recording.sector.to_pixels(*clip.landmarks[frame].T)).ravel(),
        ]
        for frame in (0, 9)
    ]
    (path := tmp_path / "labels.csv").write_text("\n".join(",".join(map(str, row)) for row in rows), "utf-8")
    return path


def test_own_labels_land_where_they_were_placed(clip, clip_file, labels):
    items = own_items(list_clips(clip_file.parent, labels=labels), 2, labelled=True)
    radii, angles = items["extent"][0].tolist()
    found = in_plane(Sector((0, 0), angles, radii), torch.from_numpy(items["landmarks"][:, 0]))
    true = 0.03 * np.stack(
        clip.recording.sector.to_plane(*np.moveaxis(clip.landmarks[[0, 9]], -1, 0)), axis=-1
    )
    np.testing.assert_allclose(found.diff(dim=1), np.diff(true, axis=1), atol=0.01)


def test_a_dps_prior_trains_on_own_clips_and_replaces_no_model_unasked(clip_file, tmp_path):
    recipe = Recipe(out=tmp_path / "mine.safetensors", steps=2, clips=0, batch=2, data=clip_file.parent)
    train_dps_prior(recipe, CPU)
    assert read_model(str(recipe.out), ZeaUNet).head.weight.any()
    recipe.out.with_suffix(".checkpoint").unlink()
    with pytest.raises(InputError, match="already exists"):
        train_dps_prior(recipe, CPU)


def test_two_processes_under_torchrun_see_other_examples_and_end_with_one_model(clip_file, labels, tmp_path):
    (script := tmp_path / "train.py").write_text(f"""
import os, torch
from workbench.cli import main
from workbench.training import landmarks
def fit(network, *arguments, fit=landmarks.fit, **keywords):
    fit(network, *arguments, **keywords)
    state = [network.close_up.maps.weight, network.close_up.stem.norm.running_mean]
    torch.save(state, {str(tmp_path)!r} + "/" + os.environ["RANK"])
landmarks.fit = fit
main()""")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    options = [
        "--data",
        clip_file.parent,
        "--labels",
        labels,
        "--clips=0",
        "--steps=3",
        "--batch=2",
        "--device=cpu",
    ]
    command = ["train", "landmarks", "--out", tmp_path / "m.safetensors", "--init=plax-landmarks", *options]
    result = subprocess.run(
        [*launcher, "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", script, *command],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    (weights, seen), (other_weights, other_seen) = (torch.load(tmp_path / rank) for rank in "01")
    assert torch.equal(weights, other_weights)
    assert not torch.equal(weights, read_model("plax-landmarks", CascadeNet).close_up.maps.weight)
    assert not torch.equal(seen, other_seen)
    assert read_model(str(tmp_path / "m.safetensors"), CascadeNet).close_up.maps.weight.isfinite().all()
