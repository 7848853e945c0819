import csv
from itertools import product

import numpy as np
import pypulseq as pp
import pytest

from workbench.mri.masks.order import NO_LINE, acquisition_order, largest_jump


def played(path):
    """The sequence as a scanner reads it, and the labels of each readout."""
    sequence = pp.Sequence()
    sequence.read(str(path))
    assert sequence.check_timing()[0]
    return sequence, sequence.evaluate_labels(evolution="adc")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("contrast", "rows", "columns"), [("bssfp", 15, 32), ("gre", 16, 25)])
def test_the_gradients_and_the_labels_play_exactly_the_mask(linewise, tmp_path, contrast, rows, columns):
    mask = np.random.default_rng(0).random((3, rows)) < 0.4
    np.save(tmp_path / "own.npy", mask)
    flags = ["--mask", tmp_path / "own.npy", "--contrast", contrast, "--readout", columns, "--segment=3"]
    flags += ["--fov-mm=300", "--phase-fov-mm=200"]
    assert linewise("mask", "export", tmp_path / "cine.seq", *flags)[0] == 0
    sequence, labels = played(tmp_path / "cine.seq")
    assert sorted(zip(labels["PHS"], labels["LIN"], strict=True)) == list(map(tuple, np.argwhere(mask)))

    (kx, ky, kz), _, excited, *_ = sequence.calculate_kspace()
    np.testing.assert_allclose(0.3 * kx, np.tile(np.arange(columns) - columns // 2, mask.sum()), atol=0.01)
    np.testing.assert_allclose(0.2 * ky, np.repeat(labels["LIN"] - rows // 2, columns), atol=0.01)
    np.testing.assert_allclose(0.008 * kz, 0, atol=0.01)
    # Every beat has the same repetitions, evenly spaced, whatever lines are left for it.
    spacing = np.diff(np.reshape(excited, (-(-mask.sum(axis=1).max() // 3), -1)))
    np.testing.assert_allclose(spacing, sequence.get_definition("TR"), atol=1e-8)
    moments = [np.trapezoid(wave[1], wave[0]) for wave in sequence.waveforms()[:2]]
    assert moments == pytest.approx([0, 0], abs=0.1)

    assert linewise("mask", "export", tmp_path / "order.csv", "--order", *flags)[0] == 0
    table = list(csv.DictReader((tmp_path / "order.csv").read_text().splitlines()))
    assert [(int(row["frame"]), int(row["ky"])) for row in table] == list(
        zip(labels["PHS"], labels["LIN"], strict=True)
    )


def test_the_sequence_plays_the_mask_that_was_scored(linewise, cine_file, tmp_path):
    grid = ("--size=20", "--frames=4")
    assert linewise("mask", "compare", cine_file, *grid, "--out", tmp_path)[0] == 0
    assert linewise("mask", "export", tmp_path / "cine.seq", *grid)[0] == 0
    labels, mask = played(tmp_path / "cine.seq")[1], np.zeros((4, 20), int)
    np.add.at(mask, (labels["PHS"], labels["LIN"]), 1)
    np.testing.assert_array_equal(mask, np.load(tmp_path / "reconstructions.npz")["mask_learned"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--beat-ms=100"], "do not fit in a beat"),
        (["--bandwidth-hz=5000", "--fov-mm=20"], "--max-gradient"),
        (["--method=probabilities"], "whole lines"),
    ],
)
def test_what_no_scanner_could_play_is_refused(linewise, tmp_path, flags, cause):
    status, _, err = linewise("mask", "export", tmp_path / "cine.seq", *flags)
    assert (status, cause in err, list(tmp_path.iterdir())) == (2, True, [])


def test_the_order_has_the_least_jumps_of_any_way_to_sweep_its_bands():
    rng = np.random.default_rng(1)
    mask = rng.permuted(np.tile(np.arange(96) < 12, (6, 1)), axis=1)
    order = acquisition_order(mask, segment=5)
    assert (order.shape, (order == NO_LINE).any()) == ((3, 6, 4), False)

    def cost(sweeps):
        return np.square(np.diff(np.concatenate(sweeps))).sum()

    for beat in order:
        assert cost(beat) == min(map(cost, product(*((sweep, sweep[::-1]) for sweep in beat))))
    assert largest_jump(order) < 0.6 * largest_jump(np.argwhere(mask)[None, :, 1])
