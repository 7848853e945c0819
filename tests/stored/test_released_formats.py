"""Each archive here was written from simulated data by the release that introduced its format.

Never write one again: a new format gets a new archive.
"""

import csv
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from workbench import describe, load_run, save_run, summarise
from workbench.cohort.stored import CohortFolder
from workbench.cohort.sweep import cohort_sweep
from workbench.core.model_store import read_model
from workbench.echo.networks.landmark_net import LandmarkNet
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.networks.recurrent_prior import RecurrentPrior
from workbench.echo.networks.scan_memory import ScanMemory
from workbench.export.saved_masks import load_masks
from workbench.export.saved_run import load_view
from workbench.mri.networks.variational import VariationalNet
from workbench.published.denoiser import ZeaUNet


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: shutil.unpack_archive(Path(__file__).with_name(f"{name}.zip"))


def read_json(path):
    return json.loads(Path(path).read_text())


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def assert_same_settings(stored, settings):
    """Formats 1 and 2 also stored the other modality's settings. Up to 3, the task read every sample."""
    assert not stored.pop("online_prior", False)
    if "selection" in settings.as_dict():
        stored["reading"] = "samples"
    own = {name: value for name, value in stored.items() if name in settings.as_dict()}
    assert type(settings)(**own) == settings


def assert_holds_weights(network, path):
    torch.testing.assert_close(dict(network.state_dict()), load_file(path), check_dtype=False, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("name", "version"), [("run_format_1", 1), ("run_format_2", 2), ("run_format_2_kspace", 2)]
)
@pytest.mark.usefixtures("no_figures")
def test_a_run_opens_whole_and_saves_again(unpack, name, version):
    unpack(name)
    stored, run = read_json("summary.json"), load_run(".")
    assert (stored.pop("format_version"), stored.pop("view", {})) == (version, load_view(Path()))
    now = summarise(run)
    assert_same_settings(stored.pop("settings"), run.settings)
    assert stored.items() <= now.items()
    with np.load("steps.npz") as steps:
        for key in set(steps) - {"settings", "problem"}:
            name = key.replace("blur", "deviation")
            np.testing.assert_array_equal([getattr(step, name) for step in run.steps], steps[key])
        assert [str(step.problem or "") for step in run.steps] == steps["problem"].tolist()
        for settings, step in zip(json.loads(steps["settings"].item()), run.steps, strict=True):
            assert_same_settings(settings, step.settings)
    with np.load("recording.npz") as recording:
        assert json.loads(recording["description"].item()) == json.loads(json.dumps(describe(run.recording)))
        for key in set(recording) - {"description"}:
            np.testing.assert_array_equal(getattr(run.recording, key), recording[key])
    save_run(run, "again")
    again = load_run("again")
    for frame in range(len(run.steps)):
        with np.load(f"beliefs/{frame:06}.npz") as belief:
            for key, image in belief.items():
                np.testing.assert_array_equal(getattr(again.beliefs[frame], key), image)


@pytest.mark.parametrize("name", ["run_format_3", "run_format_3_live", "run_format_3_kspace"])
@pytest.mark.usefixtures("no_figures")
def test_a_run_of_format_3_loses_nothing_in_being_saved_again(unpack, name):
    unpack(name)
    save_run(load_run("."), "again", view=load_view(Path()))
    stored = read_json("summary.json")
    assert stored.pop("format_version") == 3
    again = load_run("again")
    assert_same_settings(stored.pop("settings"), again.settings)
    assert stored.items() <= read_json("again/summary.json").items()
    with np.load("steps.npz") as steps:
        for settings, step in zip(json.loads(steps["settings"].item()), again.steps, strict=True):
            assert_same_settings(settings, step.settings)
    for path in (path for path in Path().rglob("*.npz") if path.parts[0] != "again"):
        with np.load(path) as stored, np.load("again" / path) as saved:
            keys = set(stored) - {"settings"}
            np.testing.assert_equal({key: saved[key] for key in keys}, {key: stored[key] for key in keys})


def test_a_run_keeps_the_settings_that_are_no_longer_offered(unpack, no_figures):
    unpack("run_format_2")
    summary = read_json("summary.json")
    summary["settings"] |= (retired := {"online_prior": True, "selection": "covariance"})
    Path("summary.json").write_text(json.dumps(summary))
    save_run(load_run("."), "again")
    assert summarise(load_run("again"))["retired_settings"] == retired


def test_a_run_of_format_4_gives_the_images_that_it_did(unpack):
    unpack("run_format_4")
    run = load_run("run")
    assert read_json("run/summary.json")["settings"] == summarise(run)["settings"]
    with np.load("images.npz") as images:
        np.testing.assert_equal({name: getattr(run.beliefs[1], name) for name in images}, dict(images))


@pytest.mark.parametrize(("version", "network"), [(3, "shared"), (4, "learned")])
def test_masks_of_formats_3_and_4_open_whole(unpack, version, network):
    unpack(f"mask_format_{version}")
    model = load_masks("masks")
    assert read_json("masks/masks.json")["settings"].items() <= asdict(model.settings).items()
    np.testing.assert_array_equal(model.masks["learned"][..., 0], np.load("masks/mask.npy"))
    assert_holds_weights(model.networks["learned"], f"masks/{network}.safetensors")


def test_a_cohort_of_format_3_opens_against_its_swept_setting(unpack):
    unpack("cohort_format_3")
    sweep = cohort_sweep(Path("study"))
    assert (sweep.setting, len(CohortFolder(Path("study")).earlier.trials)) == ("samples", 8)
    np.testing.assert_allclose(sweep.curves["tbig", "tbig"][:2], [(1, 2), (0.59189, 0.3904)])


def test_masks_of_format_1_open_whole_and_score_as_they_did(unpack, linewise):
    unpack("mask_format_1")
    index, model = read_json("masks/masks.json"), load_masks("masks")
    assert index["settings"].items() <= asdict(model.settings).items()
    assert (list(model.networks), model.origins) == (index["methods"], index["origins"])
    with np.load("masks/masks.npz") as stored:
        arrays = dict(stored)
    losses = {f"loss_{method}": values for method, values in model.losses.items()}
    opened = {"probabilities": model.probabilities, **model.masks, **losses}
    np.testing.assert_equal({name: np.asarray(values) for name, values in opened.items()}, arrays)
    for method, network in model.networks.items():
        assert_holds_weights(network, f"masks/{method}.safetensors")

    errors = json.loads(linewise("mask", "compare", "cine.npz", "--model=masks", "--json")[1])["error"]
    assert (errors["learned"], errors["interleaved"]) == pytest.approx((0.2913, 0.0704), abs=1e-3)
    settings = [
        f"--{name}={index['settings'][name]}" for name in ("size", "frames", "rate", "steps", "start")
    ]
    # Today's code would not have trained them so, and must not pass them off as its own.
    assert "other Linewise code" in linewise("mask", "learn", "cine.npz", "--out=masks", *settings)[2]
    np.testing.assert_array_equal(np.load("masks/mask.npy"), arrays["learned"][..., 0])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.usefixtures("no_figures")
def test_an_earlier_cohort_is_kept_whole_when_its_command_runs_again(unpack, linewise, version):
    """Its trials do not say what code made them, so they are run again beside it."""
    unpack("cohort_format_1")  # It has the clips of both.
    shutil.rmtree("study")
    unpack(f"cohort_format_{version}")
    before = {path.relative_to("study"): path.read_bytes() for path in Path("study").rglob("*.*")}
    design = ("--policies=tbig,random", "--budgets=16", "--workers=1")
    assert linewise("cohort", "clips", "--out=study", "--key=key.csv", *design)[0] == 0
    for name, content in before.items():
        assert Path("study" if name.parts[0] == "trials" else "study/earlier/1", name).read_bytes() == content
    old, new = (table(f"{folder}/results.csv") for folder in ("study/earlier/1", "study"))
    assert [(row["policy"], row["transmits"]) for row in new] == [
        (row["policy"], row["transmits"]) for row in old
    ]


RAMP = torch.linspace(0, 1, 256 * 256).reshape(1, 256, 256)
USES = {
    LandmarkNet: lambda network: network(RAMP)[2],
    LinePrior: lambda network: network.observe(
        ScanMemory.empty(1, RAMP.device), RAMP, torch.arange(256)[None] % 50 == 0
    )[0].mean[0, ::64, ::16],
    ZeaUNet: lambda network: network(RAMP[None, :, ::32, ::32], torch.tensor([0.5])),
    VariationalNet: lambda network: network(
        RAMP[0, ::8, ::32].reshape(1, 4, 8, 8).to(torch.complex64), torch.arange(32).reshape(4, 8, 1) % 3 == 0
    ),
}


@pytest.mark.parametrize("kind", USES)
def test_a_model_of_format_1_computes_what_it_did(unpack, kind):
    unpack("model_format_1")
    network = read_model(f"{kind.__name__}.safetensors", kind).eval()
    assert_holds_weights(network, f"{kind.__name__}.safetensors")
    with torch.no_grad(), np.load("outputs.npz") as outputs:
        np.testing.assert_allclose(USES[kind](network), outputs[kind.__name__], atol=1e-4)


@pytest.mark.parametrize(("name", "kind"), [("recurrent", RecurrentPrior), ("recalling", LinePrior)])
def test_a_prior_that_recalls_beats_computes_what_it_did(unpack, name, kind):
    unpack(f"model_format_1_{name}")
    network, memory = read_model("prior.safetensors", kind).eval(), ScanMemory.empty(1, RAMP.device)
    with torch.no_grad():
        for frame in range(8):
            moments, memory = network.observe(
                memory, RAMP.roll(9 * frame, 1), torch.arange(256)[None] % 50 == frame
            )
    np.testing.assert_allclose(moments.mean[0, ::8, ::8], np.load("mean.npy"), atol=1e-4)
