"""The paper's variational network as its equations read: a yardstick for speed, and a check on ours."""

import torch
from torch.nn.functional import conv3d, pad

from workbench.mri.fourier import to_images, to_spectrum
from workbench.mri.networks.potentials import KNOT_SPAN
from workbench.mri.networks.variational import Regulariser, VariationalNet


def _convolve(images: torch.Tensor, kernels: torch.Tensor) -> torch.Tensor:
    """Periodic in time, and zero-padded in space."""
    depth, size = kernels.shape[2] // 2, kernels.shape[3] // 2
    return conv3d(pad(images, (0, 0, 0, 0, depth, depth), "circular"), kernels, padding=(0, size, size))


def _regulariser_gradient(layer: Regulariser, images: torch.Tensor) -> torch.Tensor:
    kernels = layer.filters().unflatten(1, (-1, 2)).transpose(1, 2).flip(2)
    gain, knots = (10 * layer.log_gain).exp()[:, None, None, None], layer.values.shape[1]
    responses = gain * _convolve(torch.view_as_real(images).movedim(-1, 1), kernels)
    place = ((responses + KNOT_SPAN) * (knots - 1) / (2 * KNOT_SPAN)).clamp(0, knots - 1)
    left = place.detach().floor().clamp(max=knots - 2)
    index = left.long().transpose(0, 1).flatten(1)
    low, high = (
        layer.values.gather(1, at).view(left.transpose(0, 1).shape).transpose(0, 1)
        for at in (index, index + 1)
    )
    forces = (low + (place - left) * (high - low)) / gain
    return torch.view_as_complex(
        _convolve(forces, kernels.transpose(0, 1).flip(2, 3, 4)).movedim(1, -1).contiguous()
    )


def plain_forward(network: VariationalNet, measured: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """What `network(measured, mask)` gives for the paper's form."""
    data = mask * to_spectrum(measured)
    images = to_images(data)
    for layer, weight in zip(network.regularisers, network.data_weights.abs(), strict=True):
        assert isinstance(layer, Regulariser)
        images = (
            images
            - weight * to_images(mask * to_spectrum(images) - data)
            - _regulariser_gradient(layer, images)
        )
    return images
