import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import interpolate

from tests.lines import keep_lines
from workbench.core.filters import resize
from workbench.core.measurement import blend_in
from workbench.echo.reading import Reading, read_with_gradient
from workbench.echo.samplers import ddim, noise_schedule, renoise_and_redraw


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


def test_a_linear_task_weighs_the_variance_by_its_squared_weight():
    weights, *samples = torch.rand(4, 8, 6, generator=torch.Generator().manual_seed(0))
    _, found = read_with_gradient(Formula(lambda x: weights * x), torch.stack(samples), (8, 6))
    torch.testing.assert_close(found, weights**2)


def test_opposite_gradients_do_not_cancel():
    sample = torch.full((8, 6), 0.5)
    _, found = read_with_gradient(Formula(torch.square), torch.stack([sample, -sample]), (8, 6))
    torch.testing.assert_close(found, (2 * sample) ** 2)


@pytest.mark.parametrize("steps", [1, 2, 20])
def test_redrawing_keeps_a_gaussian_whose_posterior_is_known_at_any_number_of_steps(steps):
    mean, variance = 0.3, 0.36

    def redraw(noisy, sigma, fresh):
        gain = variance / (variance + sigma**2)
        return mean + gain * (noisy - mean) + (gain * sigma**2) ** 0.5 * fresh

    samples = renoise_and_redraw(
        redraw, torch.randn(steps, 2, 50_000, generator=torch.Generator().manual_seed(0))
    )
    assert (float(samples.mean()), float(samples.var())) == pytest.approx((mean, variance), abs=0.01)


@given(lines=st.sets(st.integers(0, 255), min_size=1, max_size=40))
def test_blending_writes_the_lines_back_and_leaves_far_ones_alone(lines):
    frame, image = torch.rand(2, 8, 256, generator=torch.Generator().manual_seed(0))
    mask = torch.from_numpy(np.isin(np.arange(256), list(lines)))
    blended = blend_in(image, keep_lines(frame, mask))
    far = np.abs(np.arange(256)[:, None] - list(lines)).min(axis=1) > 8
    torch.testing.assert_close(blended[:, mask], frame[:, mask])
    torch.testing.assert_close(blended[:, far], image[:, far])
    torch.testing.assert_close(blend_in(image[None], keep_lines(frame[None], mask[None]))[0], blended)


@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    mode=st.sampled_from(["area", "bilinear", "bicubic"]),
)
def test_resize_equals_torch(shape, mode):
    images = torch.from_numpy(np.random.default_rng(0).random((2, 12, 20), np.float32))
    torch.testing.assert_close(resize(images, shape, mode), interpolate(images[None], shape, mode=mode)[0])
