from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch

from tests.lines import keep_lines
from tests.published.networks import noise, random_unet, silent_unet
from workbench.core.errors import InputError
from workbench.published.dps import DpsSampler, cosine_schedule, dps, guidance, last_steps, mix
from workbench.published.frozen import FrozenUNet
from workbench.published.threads import particle_threads

CPU = torch.device("cpu")
RATES = (0.02, 0.95)
assert_matches_zea = partial(torch.testing.assert_close, atol=1e-3, rtol=0)


@pytest.fixture(params=["plain", "frozen"])
def predict(request, tiny_prior):
    return FrozenUNet(tiny_prior) if request.param == "frozen" else tiny_prior


@pytest.fixture(params=[1, 2])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)


def lines(*chosen, total=16):
    return torch.isin(torch.arange(total), torch.tensor(chosen))


def test_the_schedule_matches_zea(golden):
    expected = torch.stack([golden["signal_rates"], golden["noise_rates"]], dim=1)
    torch.testing.assert_close(cosine_schedule(golden["diffusion_times"], RATES), expected)


def test_the_denoiser_matches_zea(predict, golden):
    assert_matches_zea(predict(golden["x"], golden["network_time_input"]), golden["pred_noise_ema"])


@pytest.mark.parametrize("index", range(4))
def test_the_guidance_matches_zea(predict, golden, index):
    rates = torch.stack([golden["signal_rates"][index], golden["noise_rates"][index]])
    # The other particles are there to show that each has its own norm.
    x0, _, gradient = guidance(predict, golden["x"], rates, golden["mask"].mul, golden["measurements"])
    assert_matches_zea(gradient[index], golden["dps_gradient"][index])
    # x0 divides by s, which magnifies the network's rounding sevenfold at t = 0.9, so s x0 is compared.
    assert_matches_zea(rates[0] * x0[index], rates[0] * golden["pred_x0_ema"][index])


def test_five_warm_started_steps_match_zea(predict, golden, threads):
    schedule = last_steps(5, 500, RATES)
    x = mix(golden["seqdiff_previous"], golden["seqdiff_noise"], schedule[0])
    result = dps(predict, x, schedule, golden["mask"].mul, golden["measurements"])
    assert_matches_zea(result, golden["seqdiff_result"])


def test_an_exact_fit_has_a_zero_gradient():
    x, rates = noise(2, 3, 8, 16), torch.tensor([0.8, 0.6])
    assert not guidance(random_unet(), x, rates, torch.zeros(16).mul, torch.zeros(3, 8, 16))[2].any()


def test_the_sampler_is_a_cold_start_and_then_warm_starts_over_a_sliding_window():
    rates = (0.7, 0.95)  # An untrained network's samples saturate from a start with less signal.
    network, generator = random_unet(signal_rates=rates), torch.Generator().manual_seed(3)
    sampler = DpsSampler(network, 3, CPU, omega=0.5, total_steps=4)
    frames = noise(4, 8, 16).sigmoid()
    masks = torch.stack([lines(1), lines(4, 5), lines(9), lines(15)])
    padded_frames, padded_masks = (torch.cat([torch.zeros_like(t[:2]), t]) for t in (frames, masks))
    particles = None
    for index in range(4):
        x, schedule = torch.randn(2, 3, 8, 16, generator=generator), last_steps(2 if index else 4, 4, rates)
        seen = padded_masks[index : index + 3, None]
        y = seen * (2 * padded_frames[index : index + 3] - 1)
        particles = dps(network, mix(particles, x, schedule[0]) if index else x, schedule, seen.mul, y, 0.5)
        expected = (particles[:, -1] / 2 + 0.5).clamp(0, 1)
        assert ((expected > 0) & (expected < 1)).any()
        posterior = sampler.sample(keep_lines(frames[index], masks[index]), 2, 2)
        assert_matches_zea(posterior.samples, expected)
        assert_matches_zea(posterior.variance, (expected[0] - expected[1]).square() / 4)


@pytest.mark.parametrize("size", [(16, 32), (4, 8)], ids=["full grid", "coarse grid"])
@pytest.mark.parametrize("input_range", [(-1, 1), (0, 1)])
def test_samples_follow_single_lines_and_stay_uncertain_elsewhere(size, input_range):
    network = silent_unet(size, signal_rates=(0.9, 0.95), input_range=input_range)
    frame = torch.zeros(16, 32)
    frame[:, 5], frame[:, 22] = 0.8, 0.25
    sampler = DpsSampler(network, 0, CPU, omega=0.1, total_steps=100)
    samples, variance = sampler.sample(keep_lines(frame, lines(5, 22, total=32)), 4, 1)
    torch.testing.assert_close(samples[..., [5, 22]], frame[:, [5, 22]].expand(4, -1, -1), atol=0.08, rtol=0)
    assert not torch.equal(samples[0, :, 5], frame[:, 5])
    assert variance[:, 13].mean() > 20 * variance[:, 5].mean()


def test_a_seed_decides_the_samples_and_the_count_may_change():
    network, measurement = (
        random_unet(signal_rates=(0.7, 0.95)),
        keep_lines(torch.full((8, 16), 0.5), lines(3)),
    )
    before = torch.get_rng_state()

    def scan(seed):
        sampler = DpsSampler(network, seed, CPU, total_steps=3)
        return torch.cat([sampler.sample(measurement, count, 1).samples for count in (2, 5, 1)])

    samples = scan(1)
    assert torch.equal(samples, scan(1))
    assert not torch.equal(samples, scan(2))
    assert len(samples.unique(dim=0)) == 8
    assert torch.equal(torch.get_rng_state(), before)


def test_no_tensor_strays_from_the_device_or_is_read_by_the_host():
    device = torch.device("meta")
    sampler = DpsSampler(random_unet(), 0, device, total_steps=1)
    measurement = keep_lines(torch.zeros(16, 32, device=device), lines(3, total=32).to(device))
    assert [part.device for _ in range(2) for part in sampler.sample(measurement, 2, 1)] == [device] * 4


@pytest.mark.parametrize("steps", [0, 501])
def test_steps_outside_the_schedule_are_refused(steps):
    with pytest.raises(InputError, match="between 1 and 500"):
        DpsSampler(random_unet(), 0, CPU).sample(keep_lines(torch.zeros(8, 16), lines(3)), 2, steps)


def test_particles_share_the_threads_and_leave_their_count_alone(threads):
    def describe(particles):
        return particles, torch.tensor([[len(particles), torch.get_num_threads()]] * len(particles))

    with particle_threads(4, CPU) as apply, ThreadPoolExecutor(1) as newcomer:
        particles, shares = apply(describe, torch.arange(4))
        assert newcomer.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads
    assert particles.tolist() == [0, 1, 2, 3]
    assert shares.tolist() == [[4 // threads, 1]] * 4
