import json

import pytest
import torch
from torch.nn.functional import conv2d
from torch.testing import assert_close

from tests.published.networks import noise, random_unet
from workbench.published.convolution import adjoint, channels_last, convolution
from workbench.published.denoiser import ZeaUNet
from workbench.published.frozen import FrozenUNet


def test_the_default_network_has_the_papers_parameter_count():
    with torch.device("meta"):
        network = ZeaUNet()
    assert sum(t.numel() for t in network.parameters()) == 1_950_627
    assert sum(t.numel() for t in network.state_dict().values() if t.is_floating_point()) == 1_953_507


def test_the_config_rebuilds_the_network_through_json():
    network = random_unet(frames=2, depth=3, embedding=6, frequencies=(2, 30))
    again = ZeaUNet(**json.loads(json.dumps(network.config))).eval()
    again.load_state_dict(network.state_dict())
    x, variance = noise(2, 2, 8, 16), torch.tensor([0.2, 0.7])
    assert_close(again(x, variance), network(x, variance))


def test_it_learns_from_its_zero_start():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = ZeaUNet((8, 8), widths=(8, 8), depth=1, embedding=2)
    optimiser, losses = torch.optim.SGD(network.parameters(), 0.2), []
    for seed in range(100):
        eps = noise(4, 3, 8, 8, seed=seed)
        loss = (network(0.5 * eps, torch.full((4,), 0.25)) - eps).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.2 * losses[0]


@pytest.mark.parametrize("size", [(20, 32), (8, 32)])
def test_a_size_that_the_levels_cannot_halve_is_refused(size):
    with pytest.raises(ValueError, match="multiples of 8, each at least 16"):
        ZeaUNet(size)


@pytest.mark.parametrize(
    ("parts", "outputs", "size"),
    [([5], 3, (7, 9)), ([5, 4], 3, (7, 9)), ([8], 8, (6, 4)), ([64], 64, (72, 64)), ([40, 30], 65, (9, 14))],
)
def test_every_route_of_convolution_and_its_adjoint_equal_the_direct_sum(parts, outputs, size):
    weight, bias = noise(outputs, sum(parts), 3, 3) / (9 * sum(parts)) ** 0.5, noise(outputs)
    x, slope = noise(2, sum(parts), *size, seed=1).requires_grad_(), noise(2, outputs, *size, seed=2)
    expected = conv2d(x, weight, bias, padding=1)
    inputs = [channels_last(part) for part in x.detach().split(parts, dim=1)]
    assert_close(convolution(weight, bias, parts)(*inputs), expected, atol=1e-4, rtol=0)
    (gradient,) = torch.autograd.grad(expected, x, slope)
    assert_close(adjoint(weight)(channels_last(slope)), gradient, atol=1e-4, rtol=0)


@pytest.mark.parametrize("columns", [slice(None), [0, 13, 18, 47], []], ids=["all", "few", "none"])
@pytest.mark.parametrize(
    "settings",
    [
        {"size": (24, 48), "widths": (8, 64, 64)},
        {"size": (4, 48), "widths": (3, 5), "depth": 1},
        {"size": (8, 48), "widths": (4, 4), "depth": 3, "frames": 1, "embedding": 0},
    ],
)
def test_the_frozen_network_has_the_same_values_and_gradients(settings, columns):
    network = random_unet(**settings)
    x = noise(2, network.config["frames"], *settings["size"]).requires_grad_()
    slope = torch.zeros_like(x)
    slope[..., columns] = noise(*x.shape, seed=1)[..., columns]
    plain, frozen = (predict(x, torch.tensor([0.1, 0.8])) for predict in (network, FrozenUNet(network)))
    assert_close(frozen, plain)
    assert_close(torch.autograd.grad(frozen, x, slope), torch.autograd.grad(plain, x, slope))


def test_large_particles_go_one_at_a_time_each_with_its_own_noise_variance():
    network = random_unet((256, 256), widths=(2, 2), depth=1, embedding=2)
    x, variance = noise(2, 3, 256, 256), torch.tensor([0.1, 0.8])
    assert_close(FrozenUNet(network)(x, variance), network(x, variance))
