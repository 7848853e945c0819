import os
import shutil
import signal

import numpy as np
import pytest
import torch

from workbench import InputError
from workbench.core.model_store import save_model
from workbench.training import checkpoints
from workbench.training.fit import fit
from workbench.training.recipe import Recipe


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.config, self.conv = {}, torch.nn.Conv2d(1, 2, 3)


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Gives the number of steps that it took."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clips").mkdir()
    np.save("clips/a.npy", np.zeros((4, 8, 8), np.uint8))
    for name in ("start", "other"):
        save_model(Network(), tmp_path / name)

    def call(stop_at=None, **changes):
        network, taken = Network(), []

        def losses():
            taken.append(1)
            if len(taken) == stop_at:
                signal.raise_signal(signal.SIGINT)
            return {"size": network.conv(torch.rand(2, 1, 4, 4)).square().mean()}

        given = {"steps": 5, "init": "start", "data": tmp_path / "clips"} | changes
        fit(network, losses, Recipe(out=tmp_path / "m.safetensors", **given), frozen=["other"])
        return len(taken)

    return call


def test_ctrl_c_keeps_every_step_and_moved_clips_are_the_same_clips(train, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(stop_at=2)
    assert train(data=shutil.move(tmp_path / "clips", tmp_path / "moved")) == 3


def test_a_finished_training_writes_a_deleted_model_again(train, tmp_path):
    train()
    model = (path := tmp_path / "m.safetensors").read_bytes()
    path.unlink()
    assert (train(), path.read_bytes()) == (0, model)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"learning_rate": 0.1}, "learning_rate"),
        ({"seed": 1}, "seed"),
        ({"steps": 4}, "already has 5 steps"),
        ("clips/a.npy", "differs in clips;"),
        ("start", "differs in `init`;"),
        ("other", "differs in models in the loss;"),
        (None, "differs in version of Linewise;"),
    ],
)
def test_another_training_neither_resumes_nor_replaces_the_model(train, tmp_path, monkeypatch, change, named):
    train()
    before = {path: path.read_bytes() for path in tmp_path.glob("m.*")}
    if isinstance(change, str):
        path, stat = tmp_path / change, (tmp_path / change).stat()
        content = path.read_bytes()
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    elif change is None:
        monkeypatch.setattr(checkpoints, "own_code", lambda *_: "edited")
    with pytest.raises(InputError, match=named):
        train(**change if isinstance(change, dict) else {})
    assert {path: path.read_bytes() for path in tmp_path.glob("m.*")} == before
