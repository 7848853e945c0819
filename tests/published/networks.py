"""Networks with random weights, for tests."""

import torch

from workbench.published.denoiser import ZeaUNet


@torch.no_grad()
def randomised(network, gain=1.0):
    """Every weight and statistic is random, so none can be dropped or swapped unnoticed."""
    generator = torch.Generator().manual_seed(0)
    for name, tensor in network.state_dict().items():
        if tensor.ndim == 4:
            bound = gain * (3 / tensor[0].numel()) ** 0.5
            tensor.uniform_(-bound, bound, generator=generator)
        elif name.endswith(("running_var", "weight")):
            tensor.uniform_(0.6, 1.4, generator=generator)
        elif tensor.is_floating_point():
            tensor.uniform_(-0.2, 0.2, generator=generator)
    return network.eval().requires_grad_(False)


def random_unet(size=(8, 16), widths=(4, 6), **others):
    return randomised(ZeaUNet(size, widths=widths, **others), gain=0.5)


def silent_unet(size, **others):
    """Predicts no noise, so that the clean estimate is x / s."""
    return ZeaUNet(size, widths=(2, 2), depth=1, embedding=2, **others)


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))
