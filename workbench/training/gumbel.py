"""Bernoulli masks that pass a gradient to their probabilities.

Draws are differentiated by the straight-through Gumbel-Softmax (Jang, Gu and Poole, arXiv:1611.01144).
"""

import torch

from workbench.mri.fourier import encoded_axes, to_spectrum
from workbench.mri.masks.patterns import Pattern, comb_offsets

_TEMPERATURE = 1.0


def _slopes(logits: torch.Tensor) -> torch.Tensor:
    return (logits.sigmoid() * (-logits).sigmoid()).detach()


def at_fixed_rate(logits: torch.Tensor) -> torch.Tensor:
    """The same logits, with the gradient that they have through the projection to the rate.

    Without it every line gains from being acquired, and Adam, blind to size, would raise them all alike.
    """
    slopes = _slopes(logits)
    moved = (slopes * (logits - logits.detach())).sum(dim=(1, 2), keepdim=True)
    return logits - moved / (slopes.sum(dim=(1, 2), keepdim=True) + 1e-12)


def gumbel_sample(
    logits: torch.Tensor, generator: torch.Generator, comb: Pattern | None = None
) -> torch.Tensor:
    """A Bernoulli mask of 0 and 1, whose gradient is that of its Gumbel-Softmax relaxation.

    With a `comb` the noise is stratified: each entry has the same chance as before, but together they are
    interleaved as that pattern is. Independent draws leave long gaps, which cost more than any density gains.
    """
    if comb is None or comb.stride is None:
        noise = torch.rand(logits.shape, generator=generator)
    else:
        first = len(logits) * float(torch.rand((), generator=generator))
        offsets = comb_offsets(len(logits), comb.stride, first, comb.jittered)
        noise = 1 - ((logits.detach().double().sigmoid().flatten(1).cumsum(dim=1) + offsets) % 1).float()
    noisy = logits + noise.view(logits.shape).logit(1e-7)
    soft = torch.sigmoid(noisy / _TEMPERATURE)
    return (noisy > 0) + (soft - soft.detach())


def expected_gains(
    miss: torch.Tensor, cost: torch.Tensor, mask: torch.Tensor, deviation: torch.Tensor
) -> torch.Tensor:
    """In the mask's shape: the squared error that acquiring each missing entry would remove.

    `miss` (frames, rows, columns) is a reconstruction's complex error, `cost` the part of it that the loss
    counts, and `deviation` the noise of k-space. An entry reveals its own miss, and by regression also the
    cost of the frames that share its gap between two visits.
    """
    axes, lines = encoded_axes(mask), mask.shape[-1] == 1
    miss, cost = (
        torch.view_as_real(to_spectrum(each, axes)).reshape(len(mask), mask[0].numel(), -1).transpose(0, 1)
        for each in (miss, cost)
    )
    taken = mask.flatten(1).T
    gaps = taken.cumsum(dim=1) % taken.sum(dim=1, keepdim=True).clamp(min=1)
    explained = ((miss @ cost.mT).square() * (gaps[:, :, None] == gaps[:, None])).sum(dim=-1)
    noise = (deviation.square().mean(dim=-1) * miss.shape[-1] / 2 if lines else deviation.square()).view(
        -1, 1
    )
    return (explained / (miss.square().sum(dim=-1) + noise + 1e-12) * ~taken).T.view(mask.shape)


def relaxed_loss(mask: torch.Tensor, logits: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
    """A loss with the slope in a drawn `mask` that `gains` give, against an entry's average worth."""
    weights = _slopes(logits) * (missing := mask.detach() < 0.5)
    price = (weights * gains).sum() / (weights.sum() + 1e-12)
    return -(mask * missing * (gains / (price + 1e-20) - 1)).sum()
