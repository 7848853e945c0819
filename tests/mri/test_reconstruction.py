from dataclasses import replace

import ismrmrd
import numpy as np
import pytest
import torch
from torch.nn.functional import pad

from sample_data.cine import simulate_cine
from tests.io.kspace.scans import coil_spectra, error, header, lines_of, phantom, readout, write_ismrmrd
from workbench import Hints, KSpace, read_kspace
from workbench.mri.encoding import Measurement
from workbench.mri.experiment import Experiment
from workbench.mri.fourier import keep, to_images, to_spectrum
from workbench.mri.mask_settings import SHIPPED_NETWORK, MaskSettings
from workbench.mri.masks.comparison import calibrated_apart, recovered, self_calibrated
from workbench.mri.masks.patterns import Budget, Pattern
from workbench.mri.reconstruction import load_network, reconstruct_scan
from workbench.mri.total_variation import TotalVariation


@pytest.fixture(scope="module")
def network():
    return load_network(SHIPPED_NETWORK, torch.device("cpu"))


def problem(frames=12, coils=1, rate=0.25, **physics):
    """A strip through a simulated heart with fat, flow and strong contraction, and an interleaved mask."""
    scan = simulate_cine(5, frames, 60, 1, phase=True, shortening=0.5, **physics)
    strip = KSpace(scan.images[..., 22:40].copy(), scan.acquired[..., 22:40])
    experiment = Experiment({"strip": strip}, MaskSettings(rate=rate, coils=coils))
    return experiment.cine(0), Pattern(0.5, stride=frames * 5 // 12).draw(experiment.budget(), None)


@pytest.mark.parametrize(
    "case", [{}, {"coils": 6, "rate": 0.125}, {"beats": 1.4, "breathing_cm": 2}, {"frames": 55, "beats": 3.3}]
)
def test_the_network_beats_total_variation_which_beats_the_time_average(network, case):
    cine, mask = problem(**case)
    average = Measurement.of(cine.coil_images, cine.maps, mask).average().expand_as(cine.truth)
    found = [recovered(network, cine, mask), recovered(TotalVariation(), cine, mask), average]
    learned, plain, still = (error(each.numpy(), cine.truth.numpy()) for each in found)
    assert learned < plain < 0.7 * still


def test_total_variation_of_a_step_in_time_has_its_closed_form():
    """Each side of the one jump moves in by the weight over its length."""
    step = torch.tensor([0, 0, 1, 1, 1]).view(5, 1, 1, 1).expand(5, 1, 4, 4) + 0j
    measured = Measurement.of(step, torch.ones(1, 4, 4) + 0j, torch.ones(5, 4, 1, dtype=torch.bool))
    found = TotalVariation(in_time=0.06, iterations=200)(measured, cyclic=False)
    np.testing.assert_allclose(found[:, 2, 2], [0.03, 0.03, 0.98, 0.98, 0.98], atol=1e-3)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**30])
def test_neither_the_unit_nor_unacquired_lines_change_the_images_or_the_sensitivities(network, unit):
    cine, mask = problem(coils=4)
    unseen = keep(torch.randn(4, *cine.truth.shape, dtype=torch.complex64), ~mask).transpose(0, 1)
    other = cine._replace(coil_images=unit * (cine.coil_images + unseen))
    before, after = (recovered(network, self_calibrated(each, mask), mask) for each in (cine, other))
    assert (after / unit - before).norm() < 0.005 * before.norm()


def test_a_mask_with_no_centre_gets_estimated_sensitivities_and_not_the_exact_ones():
    cine, mask = problem(coils=4)
    mask[:, 32] = False
    assert self_calibrated(cine, mask) is None
    found = calibrated_apart(cine._replace(maps=torch.zeros_like(cine.maps)), mask).maps
    assert (found.conj() * cine.maps).sum(dim=0).abs().median() > 0.99


def test_on_a_still_that_folds_over_the_network_beats_total_variation(network):
    scan = simulate_cine(6, 1, 96, 1, phase=True)
    whole = Experiment({"still": scan}, MaskSettings(coils=8, noise=0.01, noise_shape="uniform")).cine(0)
    folded = whole.coil_images[:, :, 12:76] + pad(whole.coil_images[:, :, 76:], (0, 0, 0, 44))
    mask = Pattern(0.8, stride=0).draw(Budget(torch.ones(1, 64, 1, dtype=torch.bool), 0.4, 12), None)
    cine = self_calibrated(whole._replace(coil_images=folded), mask)
    truth = (cine.maps.conj() * folded).sum(dim=1).numpy()
    solvers = network, TotalVariation(in_space=0.003)
    learned, plain = (error(recovered(solver, cine, mask).numpy(), truth) for solver in solvers)
    assert learned < plain


def test_a_very_bright_spot_does_not_blow_up(network):
    cine, mask = problem()
    truth = cine.truth.clone()
    truth[3:6, 30, 9] = 200
    found = recovered(network, cine._replace(coil_images=truth[:, None]), mask)
    assert (found - truth).norm() < 0.5 * truth.norm()


@pytest.mark.parametrize("shifted", [False, True])
def test_the_command_reconstructs_undersampled_coils_at_their_own_scale(linewise, tmp_path, shifted):
    cine, mask = problem(coils=14, rate=0.17)
    coil_images = 1e-5 * cine.coil_images.numpy()
    coil_images = np.fft.fftshift(coil_images, (-2, -1)) if shifted else coil_images
    np.save(scan := tmp_path / "k.npy", to_spectrum(coil_images) * mask.numpy()[:, None])
    command = ("mask", "reconstruct", scan, "--out", tmp_path / "x.npy", "--axes=frame,coil,y,x")
    assert linewise(*command, f"--half-shift={'both' if shifted else 'none'}")[0] == 0
    found = np.load(tmp_path / "x.npy")
    assert (found.shape, found.dtype) == ((1, 12, 60, 18), np.complex64)
    assert error(found[0], 1e-5 * cine.truth.numpy()) < 0.1
    assert "already exists" in linewise(*command)[2]


def test_each_slice_is_reconstructed_from_its_own_lines():
    cine, mask = problem()
    masks = np.stack([mask, mask.roll(1, 0)])
    scan = read_kspace(
        to_spectrum(cine.truth.numpy()) * masks, Hints(axes="slice,frame,y,x", half_shift="none")
    )
    assert scan.acquired.mean() < 0.1
    assert max(error(each, cine.truth.numpy()) for each in reconstruct_scan(scan)) < 0.12


def test_a_fully_sampled_scan_comes_back_as_it_is():
    scan = read_kspace(coil_spectra(phantom()), Hints(axes="coil,y,x"))
    assert error(reconstruct_scan(scan)[0, 0], phantom()) < 0.01
    assert reconstruct_scan(plain := replace(scan, coil_data=None)) is plain.images


def test_a_noise_scan_keeps_a_noisy_coil_out_of_the_image(tmp_path):
    rng, spectra = np.random.default_rng(0), coil_spectra(phantom(), 4)

    def noise(*shape):
        return (rng.standard_normal((*shape, 4, 2)) @ [1, 1j] * [0.2, 0.01, 0.01, 0.01]).T

    lines = lines_of(spectra + noise(32, 32))
    quiet = [readout(noise(64), flags=[ismrmrd.ACQ_IS_NOISE_MEASUREMENT]) for _ in range(4)]
    plain, whitened = (
        read_kspace(write_ismrmrd(tmp_path / f"{len(each)}.h5", each, header((32, 32))))
        for each in (lines, quiet + lines)
    )

    def background(scan):
        images = np.linalg.norm(to_images(scan.coil_data.samples[0, 0]), axis=0)
        return images[phantom() == 0].mean() / images[phantom() != 0].mean()

    assert background(whitened) < 0.2 * background(plain)
    assert any("prewhitened" in note for note in whitened.notes)
