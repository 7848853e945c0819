import numpy as np
import pytest
import torch

from tests.io.kspace.scans import phantom
from workbench.mri import coils
from workbench.mri.encoding import Encoding, Measurement, as_mask
from workbench.mri.fourier import to_spectrum
from workbench.mri.least_squares import correction
from workbench.mri.masks.cines import own_sensitivities
from workbench.mri.physics import coil_array, with_moving_phase


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def noise(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.complex64, generator=seeded(seed))


def array(count, rows, columns):
    return coil_array(count, torch.linspace(-1, 1, rows), torch.linspace(-1, 1, columns), seeded())


MASKS = {
    "even lines": torch.arange(36).view(4, 9, 1) % 3 == 0,
    "uneven lines": torch.rand(4, 9, 1, generator=seeded()) < torch.tensor([0, 0.3, 0.6, 1]).view(4, 1, 1),
    "samples": torch.rand(4, 9, 6, generator=seeded()) < 0.4,
}


@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
def test_the_model_is_mask_fourier_sensitivities_with_its_true_adjoint_and_gradient(mask):
    images, maps = noise(4, 9, 6).requires_grad_(), array(3, 9, 6)
    encoding = Encoding(mask, maps)
    values = encoding.forward(images)
    if encoding.lines:
        expected = to_spectrum(images[:, None] * maps, (-2,)).transpose(1, 2)[mask[..., 0]]
    else:
        expected = to_spectrum(images[:, None] * maps).movedim(1, -1)[mask][..., None]
    torch.testing.assert_close(values, expected)
    other = noise(*values.shape, seed=1)
    torch.testing.assert_close(encoding.dot(values, other), encoding.dot(images, encoding.adjoint(other)))
    torch.testing.assert_close(*(torch.autograd.grad(each, images, other) for each in (values, expected)))


@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
def test_conjugate_gradients_find_the_gaussian_posterior_mean(mask):
    encoding, variances = Encoding(mask, array(2, 9, 6)), 0.5 + torch.rand(4, 9, 6, generator=seeded())
    values = encoding.forward(noise(4, 9, 6))
    matrix = torch.stack(
        [encoding.forward(each).flatten() for each in torch.eye(216).view(-1, 4, 9, 6) + 0j]
    ).T
    system = 3 * matrix.mH @ matrix + torch.diag(1 / variances.flatten())
    expected = torch.linalg.solve(system, 3 * matrix.mH @ values.flatten())
    found = correction(encoding, values, lambda each: 3 * each, variances.mul, steps=16)
    torch.testing.assert_close(found.flatten(), expected, atol=1e-3, rtol=0)


def test_compressing_each_columns_coils_keeps_what_they_tell():
    images, maps = noise(4, 24, 6), array(16, 24, 6)
    whole = Measurement.of(images[:, None] * maps, maps, torch.rand(4, 24, 1, generator=seeded()) < 0.4)
    few = whole.compressed()
    assert few.values.shape[1] == 6
    torch.testing.assert_close(few.encoding.forward(images), few.values)
    before, after = (each.encoding.adjoint(each.values) for each in (whole, few))
    assert (after - before).norm() < 0.01 * before.norm()


def test_a_still_object_is_its_average_and_a_drift_is_no_cycle():
    image, mask = noise(9, 6), torch.arange(54).view(6, 9, 1) % 2 == 0
    mask[:, 4] = True
    time = torch.arange(6).view(6, 1, 1, 1) / 6

    def measured(course):
        return Measurement.of(course * image, torch.ones(1, 9, 6) + 0j, mask)

    torch.testing.assert_close(measured(1 + 0 * time).average(), image)
    assert measured(2 + torch.sin(2 * torch.pi * time)).is_cyclic()
    assert not measured(2 + time).is_cyclic()


def test_lines_with_an_asymmetric_echo_are_still_lines():
    lines = MASKS["even lines"]
    assert torch.equal(as_mask(lines & (torch.arange(8) > 2)), lines)
    assert torch.equal(as_mask(MASKS["samples"]), MASKS["samples"])


def test_espirit_finds_the_sensitivities_from_interleaved_lines_alone():
    image, maps = torch.from_numpy(phantom(40, 32)), array(6, 40, 32)
    mask = (torch.arange(40) + torch.arange(4)[:, None])[..., None] % 4 == 0
    coil_images = (image * maps).expand(4, -1, -1, -1)
    agreement = (own_sensitivities(coil_images, mask).conj() * maps).sum(dim=0).abs()
    assert agreement[image != 0].min() > 0.995
    assert own_sensitivities(coil_images[:2], mask[:2]) is None


def test_whitening_makes_correlated_noise_white_at_its_own_power():
    coloured = (noise(4, 4, seed=1) @ noise(4, 500)).numpy()
    white = coils.whitening(coloured) @ coloured
    np.testing.assert_allclose(
        white @ white.conj().T / 500 / np.mean(abs(coloured) ** 2), np.eye(4), atol=1e-3
    )
    assert coils.whitening(coloured[:, :10]) is None


def test_the_simulated_phase_moves_where_the_tissue_does(cine):
    magnitudes = torch.from_numpy(cine.images[0]).abs() / 400
    images = torch.stack([with_moving_phase(magnitudes, 24, seeded(seed)) for seed in range(8)])
    torch.testing.assert_close(images.abs(), magnitudes.expand_as(images))
    swing = (1 - images.sgn().mean(dim=1).abs()).mean(dim=0)
    moving = magnitudes.std(dim=0) > 0.15
    assert swing[moving].mean() > 0.01 + 5 * swing[~moving & (magnitudes[0] > 0.3)].median()
