import numpy as np
import pytest
import torch

from workbench.evaluation.plain_variational import plain_forward
from workbench.mri.fourier import keep
from workbench.mri.networks.potentials import piecewise_linear
from workbench.mri.networks.variational import PRESETS, VariationalNet, reconstruct


@pytest.fixture
def problem():
    torch.manual_seed(0)
    return 0.3 * torch.randn(1, 6, 9, 8, dtype=torch.complex64), torch.rand(6, 9, 1) < 0.4


def test_potentials_interpolate_their_knots_and_have_the_right_gradients():
    torch.manual_seed(0)
    values, x = torch.randn(3, 7, dtype=torch.float64), 3 * torch.randn(40, 3, dtype=torch.float64)
    expected = [np.interp(x[:, index], np.arange(-3, 4), values[index]) for index in range(3)]
    np.testing.assert_allclose(piecewise_linear(x, values).T, expected)
    assert torch.autograd.gradcheck(piecewise_linear, (x.requires_grad_(), values.requires_grad_()))


@pytest.mark.parametrize(("dynamic", "depth"), [(True, 5), (False, 1)])
def test_the_paper_preset_has_the_papers_size_and_matches_the_plain_equations(problem, dynamic, depth):
    network = VariationalNet(**PRESETS["paper"], dynamic=dynamic)
    first = network.regularisers[0]
    assert (len(network.regularisers), first.kernels.shape, first.values.shape) == (
        9,
        (35, depth, 2, 5, 5),
        (35, 31),
    )
    torch.testing.assert_close(first.filters().flatten(1).norm(dim=1), torch.ones(35))
    assert first.filters().sum(dim=(1, 2, 3)).abs().max() < 1e-5
    ours, plain = network(*problem), plain_forward(network, *problem)
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-3)
    slopes = [torch.autograd.grad(each.abs().sum(), first.values)[0] for each in (ours, plain)]
    assert (slopes[0] - slopes[1]).norm() < 0.01 * slopes[1].norm()


@pytest.mark.parametrize("preset", PRESETS)
def test_lines_that_were_not_acquired_change_nothing_and_scale_passes_through(problem, preset):
    (images,), mask = problem
    network = VariationalNet(**PRESETS[preset], dynamic=True)
    found = reconstruct(network, images, mask)
    other = keep(images, mask) + keep(torch.randn_like(images), ~mask)
    assert (reconstruct(network, 1000 * other, mask) / 1000 - found).norm() < 1e-3 * found.norm()
    assert (reconstruct(network, images.flip(0), mask) - found).norm() > 0.1 * found.norm()


@pytest.mark.parametrize("preset", PRESETS)
def test_coils_that_all_see_the_same_give_what_one_coil_does(problem, preset):
    (images,), mask = problem
    network, maps = VariationalNet(**PRESETS[preset], dynamic=True), torch.tensor([0.6, 0.8j]).view(2, 1, 1)
    found = reconstruct(network, images[:, None] * maps, mask, maps.expand(2, 9, 8))
    torch.testing.assert_close(found, reconstruct(network, images, mask), atol=1e-3, rtol=0)


@pytest.mark.parametrize("preset", PRESETS)
def test_no_tensor_strays_from_the_device(problem, preset):
    network = VariationalNet(**PRESETS[preset], dynamic=True).to("meta")
    found = network(*(part.to("meta") for part in problem))
    assert (found.device.type, found.dtype) == ("meta", torch.complex64)


@pytest.mark.cuda
def test_cuda_matches_the_cpu(problem):
    (images,), mask = problem
    network = VariationalNet(**PRESETS["compact"], dynamic=True)
    expected = reconstruct(network, images, mask)
    found = reconstruct(network.cuda(), images.cuda(), mask.cuda()).cpu()
    assert (found - expected).norm() < 0.01 * expected.norm()
