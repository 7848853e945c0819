import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import interpolate

from workbench.core.filters import resize
from workbench.core.measurement import Posterior
from workbench.echo.reading import Reading, read_with_saliency
from workbench.echo.samplers import ddim, noise_schedule


def test_ddim_draws_from_a_gaussian_whose_denoiser_is_known():
    mean, deviation = 0.3, 0.6

    def denoise(noisy, sigma):
        return mean + (noisy - mean) * deviation**2 / (deviation**2 + sigma**2)

    samples = ddim(
        denoise, torch.randn(50_000, generator=torch.Generator().manual_seed(0)), noise_schedule(100)
    )
    assert float(samples.mean()) == pytest.approx(mean, abs=0.015)
    assert float(samples.std()) == pytest.approx(deviation, rel=0.03)


class Formula:
    target = 0

    def __init__(self, function):
        self.function = function

    def __call__(self, images):
        values = self.function(images).sum(dim=(1, 2))[:, None]
        return Reading(values, *(torch.zeros(1),) * 4)


def test_saliency_of_a_linear_task_is_variance_times_squared_weight():
    weights, variance, *samples = torch.rand(5, 8, 6, generator=torch.Generator().manual_seed(0))
    _, saliency = read_with_saliency(
        Formula(lambda x: weights * x), Posterior(torch.stack(samples), variance)
    )
    torch.testing.assert_close(saliency, variance * weights**2)


def test_opposite_gradients_do_not_cancel():
    sample = torch.full((8, 6), 0.5)
    _, saliency = read_with_saliency(Formula(torch.square), Posterior(torch.stack([sample, -sample]), sample))
    torch.testing.assert_close(saliency, sample * (2 * sample) ** 2)


@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    mode=st.sampled_from(["area", "bilinear", "bicubic"]),
)
def test_resize_equals_torch(shape, mode):
    images = torch.from_numpy(np.random.default_rng(0).random((2, 12, 20), np.float32))
    torch.testing.assert_close(resize(images, shape, mode), interpolate(images[None], shape, mode=mode)[0])
