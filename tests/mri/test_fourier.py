import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from workbench import InputError, KSpace
from workbench.mri.axes import periodic_interpolation
from workbench.mri.experiment import Experiment
from workbench.mri.fourier import keep, to_images, to_spectrum
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.cines import noise_map, smooth_phase, with_noise

SIDES = st.integers(1, 12)


def noise(*shape):
    return torch.randn(*shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("kind", [np.asarray, torch.as_tensor])
@given(rows=SIDES, columns=SIDES)
def test_the_transform_is_the_explicit_centred_dft(kind, rows, columns):
    down, across = (np.arange(size) - size // 2 for size in (rows, columns))
    left, right = (
        np.exp(-2j * np.pi * np.outer(axis, axis) / len(axis)) / len(axis) ** 0.5 for axis in (down, across)
    )
    image = kind(noise(rows, columns).numpy())
    assert (type(to_spectrum(image)), to_spectrum(image).dtype) == (type(image), image.dtype)
    np.testing.assert_allclose(to_spectrum(image), left @ np.array(image.tolist()) @ right, atol=1e-5)
    np.testing.assert_allclose(to_images(to_spectrum(image)), image, atol=1e-5)


def test_a_centred_impulse_has_a_flat_real_spectrum():
    impulse = torch.zeros(5, 7)
    impulse[2, 3] = 35**0.5
    np.testing.assert_allclose(to_spectrum(impulse), 1, atol=1e-6)


def test_dropped_samples_leave_no_sign_behind():
    kept = keep(-torch.ones(1, 4, 4, dtype=torch.complex64), torch.zeros(1, 4, 1, dtype=torch.bool))
    other = keep(torch.ones(1, 4, 4, dtype=torch.complex64), torch.zeros(1, 4, 1, dtype=torch.bool))
    assert kept.numpy().tobytes() == other.numpy().tobytes()


@given(st.integers(5, 30))
def test_time_is_resampled_as_a_cycle(frames):
    def wave(times):
        return torch.cos(4 * torch.pi * times + 1)

    times = torch.arange(25) / 25
    found = periodic_interpolation(frames, times) @ wave(torch.arange(frames) / frames)
    np.testing.assert_allclose(found, wave(times), atol=1e-4)


def test_the_grid_is_the_central_square():
    y, x = np.ogrid[-32:32, -48:48]
    blob = np.exp(-((y - 8) ** 2 + (x + 16) ** 2) / 50) + (np.abs(x) > 40)
    scan = KSpace(
        np.tile(blob, (1, 4, 1, 1)).astype(np.complex64), np.ones((4, 64, 96), bool), has_phase=False
    )
    image = Experiment({"scan": scan}, MaskSettings(frames=5, size=16)).cine(0).truth[3].abs()
    assert np.unravel_index(int(image.argmax()), image.shape) == (8 + 2, 8 - 4)
    assert image[:, -1].max() < 0.02 * image.max()
    with pytest.raises(InputError, match="smaller than the grid"):
        Experiment({"scan": scan}, MaskSettings(frames=5, size=65))


def test_by_default_the_grid_is_the_scans_own_and_a_series_that_is_no_cycle_does_not_wrap():
    images = (torch.arange(1, 7).view(6, 1, 1) * noise(14, 20)).numpy()[None]
    scans = {"ramp": KSpace(images, np.ones((6, 14, 20), bool))}
    own = Experiment(scans, MaskSettings()).cine(0)
    np.testing.assert_allclose(own.truth, images[0] / np.sqrt(np.mean(abs(images) ** 2)), rtol=1e-5)
    longer = Experiment(scans, MaskSettings(frames=11)).cine(0)
    np.testing.assert_allclose(
        longer.truth[:, 0, 0] / longer.truth[0, 0, 0], np.linspace(1, 6, 11), rtol=1e-4
    )
    assert not longer.cyclic


def test_phase_is_smooth_and_noise_falls_where_its_map_says():
    generator = torch.Generator().manual_seed(0)
    phase = smooth_phase(8, 65, 65, generator)
    assert (phase[..., 1:] * phase[..., :-1].conj()).angle().abs().mean() < 0.2
    assert phase.mean(dim=(2, 3)).abs().mean() < 0.6
    deviation = noise_map(32, 0.5, "patch")
    noisy = with_noise(torch.zeros(400, 32, 32, dtype=torch.complex64), deviation, generator)
    np.testing.assert_allclose(to_spectrum(noisy).std(dim=0), deviation, rtol=0.15)
