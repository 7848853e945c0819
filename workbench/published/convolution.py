"""Zero-padded 3 x 3 convolutions with fixed weights, each by the route that a CPU runs fastest.

Features are (n, channels, rows, columns), channels-last in memory.
"""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch.nn.functional import conv2d, fold

_TILE = 4
_PATCH = _TILE + 2
_POINTS = (0.0, 1.0, -1.0, 0.5, -2.0)
"""Where Winograd's polynomials are evaluated, besides infinity; these keep the rounding error small."""
_STRIP_VALUES = 16384
"""Tiles times channels in a strip, so that its transforms stay in the cache."""


class Convolution(Protocol):
    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        """As if the inputs were joined along their channels."""


def channels_last(features: torch.Tensor) -> torch.Tensor:
    return features.contiguous(memory_format=torch.channels_last)


def convolution(
    weight: torch.Tensor, bias: torch.Tensor | None = None, parts: Sequence[int] = ()
) -> Convolution:
    """`weight` is (outputs, inputs, 3, 3). `parts` counts each input's channels, where there are several."""
    outputs, inputs = weight.shape[:2]
    bias = weight.new_zeros(outputs) if bias is None else bias
    if min(outputs, inputs) >= 64:  # With fewer channels the transforms cost more than they save.
        return _Winograd(weight, bias)
    if outputs <= 4 and len(parts) < 2:  # The direct route would leave most of each vector register empty.
        return _Scatter(weight, bias)
    return _Direct(weight, bias, parts or [inputs])


def adjoint(weight: torch.Tensor) -> Convolution:
    """From the gradient of `convolution(weight)`'s output to that of its joined inputs."""
    return convolution(weight.transpose(0, 1).flip(2, 3))


class _Direct:
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, parts: Sequence[int]) -> None:
        self._weights, self._bias = [channels_last(part) for part in weight.split(list(parts), dim=1)], bias

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        result = conv2d(inputs[0], self._weights[0], self._bias, padding=1)
        for features, weight in zip(inputs[1:], self._weights[1:], strict=True):
            result += conv2d(features, weight, padding=1)
        return result


class _Scatter:
    """One matrix product gives what each pixel sends to its nine neighbours."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        self._taps, self._bias = weight.flip(2, 3).permute(0, 2, 3, 1).flatten(0, 2), bias[:, None, None]

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        (features,) = inputs
        sent = self._taps @ features.flatten(2)
        return channels_last(fold(sent, features.shape[2:], 3, padding=1).add_(self._bias))


def _evaluation(terms: int) -> torch.Tensor:
    """(6, terms): from a polynomial's coefficients to its values at the points and at infinity."""
    powers = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([powers, torch.eye(terms)[-1:]])


def _padded(inputs: Sequence[torch.Tensor]) -> torch.Tensor:
    """The joined inputs as (n, rows, columns, channels), with zeros around them that fill whole tiles."""
    count, _, rows, columns = inputs[0].shape
    parts = [features.shape[1] for features in inputs]
    padded = inputs[0].new_empty(count, rows + 2 + -rows % _TILE, columns + 2 + -columns % _TILE, sum(parts))
    for rim in (padded[:, 0], padded[:, rows + 1 :], padded[:, :, 0], padded[:, :, columns + 1 :]):
        rim.zero_()
    for place, features in zip(padded[:, 1 : rows + 1, 1 : columns + 1].split(parts, 3), inputs, strict=True):
        place.copy_(features.permute(0, 2, 3, 1))
    return padded


class _Winograd:
    """F(4 x 4, 3 x 3): y = A [(G w) * (B x)] takes 36 products a tile where the direct sum takes 144."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        lines = (_evaluation(_TILE).T, _evaluation(3), _evaluation(_PATCH).inverse().T)
        self._a, g, self._b = (torch.kron(m.contiguous(), m.contiguous()).to(weight) for m in lines)
        self._weight, self._bias = torch.einsum("pk,oik->pio", g, weight.flatten(2)).contiguous(), bias

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        count, _, rows, columns = inputs[0].shape
        points, channels, outputs = self._weight.shape
        patches = _padded(inputs).unfold(1, _PATCH, _TILE).unfold(2, _PATCH, _TILE).permute(4, 5, 0, 1, 2, 3)
        down, across = patches.shape[3:5]
        result = patches.new_empty(count, down, _TILE, across, _TILE, outputs)
        tiles = result.permute(2, 4, 0, 1, 3, 5)
        height = max(1, _STRIP_VALUES // (count * across * max(channels, outputs)))
        for source, target in zip(patches.split(height, 3), tiles.split(height, 3), strict=True):
            products = (self._b @ source.reshape(points, -1)).view(points, -1, channels).bmm(self._weight)
            torch.add((self._a @ products.view(points, -1)).view(target.shape), self._bias, out=target)
        image = result.view(count, down * _TILE, across * _TILE, outputs)
        return channels_last(image[:, :rows, :columns].permute(0, 3, 1, 2))
