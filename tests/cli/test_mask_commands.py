import csv
import json
import signal

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from tests.io.kspace.scans import phantom, write_bart
from workbench import Hints, load_run, read_kspace
from workbench.export.mask_files import export_mask
from workbench.mri.fourier import to_spectrum
from workbench.mri.mask_settings import BASELINES
from workbench.training.masks import MaskLearner


def test_compare_reports_the_errors_of_the_arrays_that_it_saves(linewise, cine_file, tmp_path):
    status, out, _ = linewise("mask", "compare", cine_file, "--json", "--out", tmp_path)
    errors, stored = json.loads(out)["error"], np.load(tmp_path / "reconstructions.npz")
    assert (status, list(errors), stored["reference"].shape) == (0, ["learned", *BASELINES], (1, 25, 65, 65))
    for method, error in errors.items():
        assert error == pytest.approx(
            np.linalg.norm(stored[method] - stored["reference"]) / np.linalg.norm(stored["reference"])
        )
        assert (stored[f"mask_{method}"].shape, stored[f"mask_{method}"].sum()) == ((25, 65), 325)
    assert errors["learned"] < 0.03 < 0.1 < errors["dense"]
    assert linewise("mask", "compare", cine_file, "--out", tmp_path)[0] == 2


def test_on_a_real_test_subject_the_learned_mask_beats_every_baseline(linewise, real_data, tmp_path):
    np.savez(tmp_path / "cine.npz", cine=np.load(real_data / "mri" / "cine" / "SCD0000501.npz")["cine"][2::4])
    errors = json.loads(linewise("mask", "compare", tmp_path / "cine.npz", "--json")[1])["error"]
    assert errors.pop("learned") < min(errors.values())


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


def test_the_shipped_mask_is_said_to_be_mostly_its_start(linewise, tmp_path):
    assert (
        "320 of the mask's 325 lines are its designed start"
        in linewise("mask", "export", tmp_path / "a.npy")[1]
    )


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
