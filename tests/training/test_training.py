import numpy as np
import pytest
import torch

from workbench import measure
from workbench.models.landmark_net import LandmarkNet
from workbench.models.store import read_model
from workbench.training import corpus
from workbench.training.augment import Augmentation
from workbench.training.fit import Recipe, fit
from workbench.training.landmarks import train_landmarks
from workbench.training.losses import to_cm
from workbench.training.prior import train_prior


def test_augmentation_moves_points_with_the_image():
    torch.manual_seed(0)
    change = Augmentation.draw(12)
    plain = change._replace(shading=0 * change.shading, tone=torch.tensor([0, 1, 1, 255.0]).expand(12, 4))
    frames = torch.zeros(12, 256, 256, dtype=torch.uint8)
    frames[:, 148:153, 98:103] = 255
    images = plain.images(frames, (256, 256))
    cells = torch.arange(256.0)
    found = torch.stack([images.sum(2) @ cells, images.sum(1) @ cells], dim=1) / images.sum((1, 2))[:, None]
    torch.testing.assert_close(
        change.points(torch.tensor([[[150.0, 100.0]]]).expand(12, 1, 2))[:, 0], found, atol=0.3, rtol=0
    )


def test_cropping_and_mirroring_keep_true_positions():
    torch.manual_seed(0)
    change = Augmentation.draw(12)
    change = change._replace(warp=0 * change.warp)
    points, extent = 255 * torch.rand(12, 4, 2), torch.tensor([[1, 15], [-0.7, 0.6]]).expand(12, 2, 2)
    torch.testing.assert_close(
        to_cm(change.points(points), change.extent(extent)), to_cm(points, extent), atol=1e-3, rtol=0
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

        fit(network, losses, Recipe(tmp_path / "m.safetensors", tmp_path, steps, 1, learning_rate=0.05))

    fit_until(40)
    fit_until(43)
    assert len(values) == 43
    assert values[40] < 0.2 * values[0]


@pytest.mark.parametrize("role", ["task", "prior"])
def test_training_writes_a_model_that_a_run_can_use(role, clip, finished_run, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "_SHARD_FRAMES", 28)
    out = tmp_path / "mine.safetensors"
    if role == "task":
        train_landmarks(
            Recipe(out, tmp_path, steps=2, clips=4, batch=4, init="plax-landmarks"), prior="plax-prior"
        )
        assert read_model(str(out), LandmarkNet).config == read_model("plax-landmarks", LandmarkNet).config
    else:
        train_prior(Recipe(out, tmp_path, steps=2, clips=1, batch=2), task="plax-landmarks")
    run = measure(clip.recording, frames=2, **{role: str(out)})
    assert run.models[role] != finished_run.models[role]
    assert np.isfinite(run.steps[1].estimate).all()
    assert run.steps[1].estimate[0] != finished_run.steps[1].estimate[0]
