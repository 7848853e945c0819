import csv
import json
import signal

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from tests.io.kspace.scans import phantom, write_bart, write_npy
from workbench import Hints, InputError, load_run, read_kspace
from workbench.export.mask_files import MASK_SUFFIXES, export_mask
from workbench.export.saved_masks import load_masks, save_masks
from workbench.io.kspace.masks import read_mask
from workbench.mri.fourier import to_spectrum
from workbench.mri.mask_settings import BASELINES
from workbench.mri.masks.model import shipped_folder
from workbench.training.masks import MaskLearner


@pytest.fixture(autouse=True)
def little_tuning(monkeypatch):
    monkeypatch.setattr("workbench.training.masks._TUNING_BATCHES", 1)


@pytest.fixture
def strip_file(cine_file, tmp_path):
    """10 frames of 70 x 16 through the heart."""
    np.savez(path := tmp_path / "strip.npz", cine=np.load(cine_file)["cine"][:, ::2, 5:75, 36:52])
    return path


def test_compare_reports_the_errors_of_the_arrays_that_it_saves(linewise, strip_file, tmp_path):
    status, out, _ = linewise("mask", "compare", strip_file, "--json", "--out", tmp_path)
    errors, stored = json.loads(out)["error"], np.load(tmp_path / "reconstructions.npz")
    assert (status, list(errors), stored["reference"].shape) == (0, ["learned", *BASELINES], (1, 10, 70, 16))
    for method, error in errors.items():
        assert error == pytest.approx(
            np.linalg.norm(stored[method] - stored["reference"]) / np.linalg.norm(stored["reference"])
        )
        assert (stored[f"mask_{method}"].shape, stored[f"mask_{method}"].sum()) == ((10, 70), 140)
    assert errors["learned"] < errors["random"] < errors["dense"]
    assert errors["learned"] < 0.07 < 0.25 < errors["dense"]
    assert linewise("mask", "compare", strip_file, "--out", tmp_path)[0] == 2


def test_your_own_mask_is_scored_beside_baselines_of_its_rate(linewise, cine_file, tmp_path):
    grid = ("--size=16", "--frames=4")
    assert linewise("mask", "export", tmp_path / "own.csv", *grid, "--rate=0.375", "--method=lattice")[0] == 0
    scores = json.loads(
        linewise("mask", "compare", cine_file, *grid, "--mask", tmp_path / "own.csv", "--tv", "--json")[1]
    )
    assert set(scores["rate"].values()) == {0.375}
    assert (
        scores["error"]["own"]
        == scores["error"]["lattice"]
        != scores["tv_error"]["own"]
        == scores["tv_error"]["lattice"]
    )


@pytest.mark.parametrize("suffix", MASK_SUFFIXES)
def test_an_exported_mask_reads_back(tmp_path, suffix):
    mask = np.random.default_rng(0).random((5, 12)) < 0.4
    export_mask(mask, True, tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_mask(tmp_path / f"a{suffix}", (5, 12)), mask)
    with pytest.raises(InputError, match=r"\(5, 8\)"):
        read_mask(tmp_path / f"a{suffix}", (5, 8))


def test_a_mask_may_be_turned_or_spread_along_the_readout_but_not_be_probabilities(tmp_path):
    mask = np.random.default_rng(0).random((5, 12)) < 0.4
    for stored in (mask.T, np.repeat(mask[..., None], 7, axis=2).astype(float)):
        np.testing.assert_array_equal(read_mask(write_npy(tmp_path / "a.npy", stored), (5, 12)), mask)
    with pytest.raises(InputError, match="only 0 and 1"):
        read_mask(write_npy(tmp_path / "a.npy", 0.5 * mask), (5, 12))


def test_on_a_real_test_subject_no_baseline_beats_the_learned_mask(linewise, real_data, tmp_path):
    np.savez(tmp_path / "cine.npz", cine=np.load(real_data / "mri" / "cine" / "SCD0000501.npz")["cine"][6:7])
    errors = json.loads(
        linewise("mask", "compare", tmp_path / "cine.npz", "--size=65", "--frames=25", "--json")[1]
    )["error"]
    # It may equal the design that it started from.
    assert (learned := errors.pop("learned")) <= errors.pop("interleaved_vd")
    assert learned < min(errors.values())


def test_ctrl_c_stops_learning_and_the_same_command_finishes_it(linewise, cine_file, tmp_path, monkeypatch):
    command = [
        "mask",
        "learn",
        cine_file,
        "--out",
        tmp_path,
        "--size=16",
        "--frames=5",
        "--rate=0.25",
        "--steps=4",
        "--no-baselines",
        "--start=flat",
    ]

    def interrupted(self, learn=MaskLearner.learn):
        for _ in learn(self):
            signal.raise_signal(signal.SIGINT)
            yield

    with monkeypatch.context() as patch:
        patch.setattr(MaskLearner, "learn", interrupted)
        assert linewise(*command)[:2] == (
            130,
            "Stopped after 1 steps; the same command goes on from there.\n",
        )
    assert linewise(*command)[0] == 0

    mask = np.load(tmp_path / "mask.npy")
    assert (mask.shape, mask.sum()) == ((5, 16), 20)
    table = np.array(list(csv.reader((tmp_path / "mask.csv").read_text().splitlines()))[1:], int)
    np.testing.assert_array_equal(table, np.argwhere(mask))
    np.testing.assert_array_equal(loadmat(tmp_path / "mask.mat")["mask"], mask)
    np.testing.assert_array_equal(Image.open(tmp_path / "mask.png"), 255 * mask)
    dimensions = list(map(int, (tmp_path / "mask.hdr").read_text().splitlines()[1].split()))
    assert (dimensions[1], dimensions[10]) == (16, 5)
    np.testing.assert_array_equal(
        np.fromfile(tmp_path / "mask.cfl", "c8").reshape(dimensions, order="F").squeeze().T, mask
    )
    assert np.load(tmp_path / "probabilities.npy").sum() == pytest.approx(20, abs=1e-3)
    assert list(
        json.loads(linewise("mask", "compare", cine_file, "--model", tmp_path, "--json")[1])["error"]
    ) == ["learned"]
    assert not any(b"Jane" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_shipped_mask_exports_by_name(linewise, tmp_path):
    assert linewise("mask", "export", tmp_path / "dense.npy", "--method", "dense")[0] == 0
    assert np.flatnonzero(np.load(tmp_path / "dense.npy").all(axis=0)).tolist() == list(range(26, 39))
    assert linewise("mask", "export", tmp_path / "dense.npy")[0] == 2


@pytest.mark.usefixtures("no_figures")
def test_run_and_info_take_kspace(linewise, cine_file, tmp_path):
    about = json.loads(linewise("info", cine_file, "--json")[1])
    assert (about["kind"], about["frames"], about["shape"], about["cm_per_pixel"]) == (
        "kspace",
        20,
        [80, 80],
        None,
    )
    assert linewise("run", cine_file, "--out", tmp_path, "--lines", 16, "--frames", 8)[0] == 0
    assert np.load(tmp_path / "lines.npy").sum(axis=1).tolist() == [16] * 8
    errors = [
        float(row["error"]) for row in csv.DictReader((tmp_path / "trace.csv").read_text().splitlines())
    ]
    assert errors[-1] == pytest.approx(load_run(tmp_path).steps[-1].error, abs=1e-4)
    assert errors[-1] < 0.4 * errors[0]


def test_an_echo_clip_is_refused_for_masks(linewise, clip_file):
    status, _, err = linewise("mask", "compare", clip_file)
    assert (status, err.count("\n"), "not MRI" in err) == (2, 1, True)


def test_the_shipped_mask_says_what_learning_gained_and_when_it_is_redrawn(linewise, tmp_path, monkeypatch):
    assert "did not improve on its designed start" in linewise("mask", "export", tmp_path / "plain.npy")[1]
    monkeypatch.chdir(shipped_folder().parent)
    out = linewise("mask", "export", tmp_path / "a.npy", "--model=coil-masks")[1]
    assert out == load_masks("coil-masks").account + "\n"
    assert "drawn again" not in out
    improved = load_masks()
    improved.origins["learned"] |= {"kept": "drawn", "gain": 0.029}
    save_masks(improved, tmp_path / "improved")
    out = linewise("mask", "export", tmp_path / "c.npy", "--model", tmp_path / "improved")[1]
    assert "Learning lowered the error by 2.9%" in out
    assert "drawn again" in linewise("mask", "export", tmp_path / "b.npy", "--size=184", "--frames=30")[1]
    assert np.load(tmp_path / "b.npy").sum(axis=1).tolist() == [37] * 30


@pytest.mark.parametrize("pattern", ["t-ky", "ky-kx"])
@pytest.mark.parametrize("layout", [(20, 16, 1), (1, 20, 16), (20, 1, 16)])
def test_a_bart_mask_lines_up_with_its_scan(linewise, tmp_path, pattern, layout):
    """The scan lacks some lines, so a mask that lies along another dimension would ask for them."""
    kept = np.isin(np.arange(16), [0, 1, 2, 4], invert=True)
    spectrum = to_spectrum(phantom(16, 20)) * kept[:, None]
    scan = write_bart(tmp_path / "scan.cfl", spectrum.T.reshape(layout))
    options = ["--size=16", "--steps=2", "--pretrain=0", "--start=flat", "--no-baselines", "--rate=0.75"]
    assert linewise("mask", "learn", scan, "--out", tmp_path / "m", "--pattern", pattern, *options)[0] == 0
    assert linewise("mask", "export", tmp_path / "again.cfl", "--model", tmp_path / "m")[0] == 0
    for path in (tmp_path / "m" / "mask.cfl", tmp_path / "again.cfl"):
        dimensions = list(map(int, path.with_suffix(".hdr").read_text().splitlines()[1].split()))
        mask = np.fromfile(path, "c8").reshape((*dimensions, 1)[:3], order="F").real
        held = (spectrum != 0).T[2:18].reshape(np.minimum(layout, 16))
        np.testing.assert_array_equal(np.broadcast_to(mask, held.shape), held)


def test_samples_with_no_bart_scan_are_written_as_one_is_read(tmp_path):
    mask = np.random.default_rng(0).random((6, 5)) < 0.5
    export_mask(mask, False, tmp_path / "a.cfl")
    assert (tmp_path / "a.hdr").read_text().split()[-3:] == ["1", "5", "6"]
    np.testing.assert_array_equal(read_kspace(tmp_path / "a.cfl", Hints(domain="kspace")).acquired[0], mask)
