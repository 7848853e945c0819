import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from torch.nn.functional import batch_norm, conv2d, interpolate, max_pool2d, pad
from torch.testing import assert_close

from tests.published.networks import noise, randomised
from workbench.core.errors import InputError
from workbench.published.deeplab import OriginalLvhNet
from workbench.published.dps import cosine_schedule
from workbench.published.importers import load_lvh_network, load_zea_prior
from workbench.published.names import is_published, weights_file

EMA = "ema_network/layers"


@pytest.fixture
def preset(zea_data, tmp_path):
    folder = tmp_path / "prior é"
    folder.mkdir()
    for file in (zea_data / "tiny_diffusion_preset").iterdir():
        shutil.copyfile(file, folder / file.name)
    return folder


def refusal(load, name):
    with pytest.raises(InputError) as caught:
        load(str(name))
    message = str(caught.value)
    assert "\n" not in message
    assert message.startswith(str(name))
    return message


def configure(folder, **changes):
    description = json.loads((folder / "config.json").read_text())
    description["config"] |= changes
    (folder / "config.json").write_text(json.dumps(description))


def test_both_versions_of_a_preset_give_the_same_network(zea_data, tiny_prior):
    before = torch.get_rng_state()
    old = load_zea_prior(str(zea_data / "tiny_diffusion_preset_zea004"))
    assert old.config == tiny_prior.config
    assert (old.config["size"], old.config["frames"], old.config["input_range"]) == ([16, 24], 3, [-1, 1])
    assert_close(old.state_dict(), tiny_prior.state_dict(), atol=0, rtol=0)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_shortened_schedule_keeps_its_rates(preset):
    configure(preset, max_t=0.5)
    rates, t = load_zea_prior(str(preset)).config["signal_rates"], torch.linspace(0, 1, 5)
    assert_close(cosine_schedule(t, rates), cosine_schedule(t / 2, (0.02, 0.95)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"network_name": "dit_time_conditional"}, "not 'dit_time_conditional'"),
        ({"network_kwargs": {"normalization": "group_norm"}}, "not 'group_norm'"),
        ({"network_kwargs": {"attention": True}}, "unknown network setting 'attention'"),
        ({"network_kwargs": {"widths": [4, 8, 12, 100_000]}}, "layer conv2d_16 has shapes"),
        ({"network_kwargs": {"widths": [4, 8, 12, 16], "block_depth": 3}}, "missing layer"),
        ({"network_kwargs": {"widths": [4, 8, 12, 16], "block_depth": 1}}, "unexpected layer"),
        ({"network_kwargs": {"widths": "wide"}}, "config.json: unusable settings"),
        ({"input_shape": [17, 24, 3]}, "multiples of 8"),
        ({"input_range": [1, 1]}, "input range must rise"),
        ({"min_signal_rate": 0}, "signal rates must rise"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(preset, changes, cause):
    configure(preset, **changes)
    assert cause in refusal(load_zea_prior, preset)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("config.json", lambda data: data[:50], "damaged"),
        ("config.json", lambda data: b"[]", "damaged"),
        (
            "config.json",
            lambda data: data.replace(b"input_range", b"range"),
            "lacks the setting 'input_range'",
        ),
        ("config.json", None, "no such file"),
        ("model.weights.h5", lambda data: data[: len(data) // 2], "damaged"),
        ("model.weights.h5", lambda data: b"", "damaged"),
        ("model.weights.h5", None, "no such file"),
    ],
)
def test_a_damaged_file_is_named(preset, file, damage, cause):
    path = preset / file
    if damage is None:
        path.unlink()
    else:
        path.write_bytes(damage(path.read_bytes()))
    assert f"{file}: {cause}" in refusal(load_zea_prior, preset)


@pytest.mark.parametrize(
    ("variable", "value"), [("conv2d_7/vars/1", np.nan), ("batch_normalization/vars/1", -1)]
)
def test_impossible_weights_are_refused(preset, variable, value):
    with h5py.File(preset / "model.weights.h5", "r+") as file:
        file[EMA][variable][0] = value
    assert "impossible values" in refusal(load_zea_prior, preset)


def test_the_wrong_kind_of_model_is_refused(preset):
    assert "'DiffusionModel', where its 'EchoNetLVH' is needed" in refusal(load_lvh_network, preset)
    assert "neither a zea preset's folder nor" in refusal(load_zea_prior, preset / "model.pt")
    with h5py.File(preset / "model.weights.h5", "r+") as file:
        del file[EMA]
    assert f"has no {EMA}" in refusal(load_zea_prior, preset)


@pytest.mark.parametrize(
    ("name", "repository", "folder"),
    [("zeahub/a", "zeahub/a", ""), ("hf://me/b", "me/b", ""), ("hf://me/b/3ch/", "me/b", "3ch/")],
)
def test_a_hub_name_downloads_the_two_files(preset, tiny_prior, monkeypatch, name, repository, folder):
    asked = []

    def download(repo_id, filename):
        asked.append((repo_id, filename))
        return str(preset / Path(filename).name)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert_close(load_zea_prior(name).state_dict(), tiny_prior.state_dict())
    assert asked == [(repository, f"{folder}config.json"), (repository, f"{folder}model.weights.h5")]
    assert weights_file(name) == preset / "model.weights.h5"


def test_a_failed_download_is_one_line(monkeypatch):
    def download(*_):
        raise OSError("404 Client Error.\n\nRepository Not Found")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert "404 Client Error" in refusal(load_lvh_network, "zeahub/absent")
    assert "OWNER/MODEL" in refusal(load_zea_prior, "hf://owner")


def test_published_names_are_told_from_others_without_torch(tmp_path):
    assert not any(map(is_published, ["lvid", "prior.safetensors", "package.module:task", str(tmp_path)]))
    (tmp_path / "config.json").touch()
    assert all(map(is_published, ["zeahub/echonetlvh", "hf://a/b", "model.PT", str(tmp_path)]))
    code = "import sys, workbench.published.names; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0


def write_task_preset(keymap, folder):
    """Random weights in the layout that zea wrote. Returns a function for each layer, by its Keras name."""
    (folder / "config.json").write_text(json.dumps({"class_name": "EchoNetLVH", "config": {}}))
    generator, layers = torch.Generator().manual_seed(0), {}
    with h5py.File(folder / "model.weights.h5", "w") as file:
        for entry in keymap:
            values = {}
            for index, (name, shape) in enumerate(entry["vars"]):
                value = 2 * torch.rand(shape, generator=generator) - 1
                value *= (3 / np.prod(shape[:3])) ** 0.5 if name == "kernel" else 0.3
                values[name] = value + (name in ("gamma", "moving_variance"))
                file[f"{entry['h5']}/vars/{index}"] = values[name].numpy()
            layers[entry["layer"]] = keras_layer(entry, values)
    return layers


def keras_layer(entry, values):
    if "epsilon" in entry:
        statistics = [values[name] for name in ("moving_mean", "moving_variance", "gamma", "beta")]
        return lambda x: batch_norm(x, *statistics, eps=entry["epsilon"])
    kernel = values["kernel"].permute(3, 2, 0, 1)
    return lambda x: conv2d(
        x, kernel, values.get("bias"), entry["strides"], entry["padding"], entry["dilation_rate"]
    )


def deeplab_by_name(layers, images):
    """DeepLabV3+ wired by the layers' names, where the importer goes by their order."""

    def backbone(name, x):
        return layers[f"{name}_bn"](layers[f"{name}_conv"](x))

    def head(number, x):
        suffix = f"_{number}" if number else ""
        return layers[f"batch_normalization{suffix}"](layers[f"conv2d{suffix}"](x)).relu()

    x = 255 * images[:, None] - torch.tensor([103.939, 116.779, 123.68])[:, None, None]
    x, taps = max_pool2d(pad(backbone("conv1", pad(x, [3] * 4)).relu(), [1] * 4), 3, 2), {}
    for stage, count in ((2, 3), (3, 4), (4, 6)):
        for block in (f"conv{stage}_block{number + 1}" for number in range(count)):
            taps[stage] = backbone(f"{block}_2", backbone(f"{block}_1", x).relu()).relu()
            if f"{block}_3_conv" in layers:
                shortcut = backbone(f"{block}_0", x) if f"{block}_0_conv" in layers else x
                x = (shortcut + backbone(f"{block}_3", taps[stage])).relu()
    pooled = head(0, taps[4].mean(dim=(2, 3), keepdim=True)).expand_as(taps[4])
    x = head(5, torch.cat([pooled, *(head(number, taps[4]) for number in range(1, 5))], dim=1))
    x = head(
        8, head(7, torch.cat([interpolate(x, scale_factor=4, mode="bilinear"), head(6, taps[2])], dim=1))
    )
    return layers["conv2d_9"](interpolate(x, scale_factor=4, mode="bilinear"))


def test_zeas_task_model_puts_every_layer_of_the_keymap_in_its_place(zea_data, tmp_path):
    layers = write_task_preset(json.loads((zea_data / "echonetlvh_keymap.json").read_text()), tmp_path)
    network, images = load_lvh_network(str(tmp_path)), noise(1, 32, 320).sigmoid()
    expected = deeplab_by_name(layers, images)
    assert_close(network(images), expected, atol=1e-4 * expected.std().item(), rtol=0)
    assert sum(t.numel() for t in network.state_dict().values() if t.is_floating_point()) == 11_853_124


def test_the_original_checkpoint_loads_with_its_wrappers_prefix(tmp_path):
    with torch.device("meta"):
        network = OriginalLvhNet()
    network, images = randomised(network.to_empty(device="cpu")), noise(1, 24, 32).sigmoid()
    state = {f"model.{key}": tensor for key, tensor in network.state_dict().items()}
    assert state["model.backbone.layer4.0.downsample.0.weight"].shape == (2048, 1024, 1, 1)
    assert state["model.classifier.0.convs.4.1.weight"].shape == (256, 2048, 1, 1)
    torch.save(state | {"model.aux_classifier.4.bias": torch.zeros(21)}, tmp_path / "lvh.pt")
    assert_close(load_lvh_network(str(tmp_path / "lvh.pt"))(images), network(images))


class CreatesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoints_code_is_never_run(tmp_path):
    torch.save({"weights": CreatesFile(tmp_path / "ran")}, tmp_path / "lvh.pt")
    assert "pickled objects" in refusal(load_lvh_network, tmp_path / "lvh.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([1, 2], "holds a list"),
        ({"fc.weight": torch.zeros(1)}, "lacks backbone.conv1.weight"),
        ({"model.backbone.conv1.weight": torch.zeros(64, 1, 7, 7)}, "has shape (64, 1, 7, 7)"),
        (b"", "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
        (None, "no such file"),
    ],
)
def test_other_checkpoints_are_refused(tmp_path, content, cause):
    path = tmp_path / "lvh.pth"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        torch.save(content, path)
    assert cause in refusal(load_lvh_network, path)
