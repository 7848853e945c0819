"""A ZeaUNet rearranged for guided sampling on a CPU: the same function, differentiable in its input alone."""

from copy import deepcopy
from itertools import product
from typing import Any

import torch
from torch import nn
from torch.nn.functional import max_pool1d, silu

from workbench.published.convolution import adjoint, channels_last, convolution
from workbench.published.denoiser import Block, ZeaUNet

_CHUNK_PIXELS = 256 * 256
"""Larger batches push the features out of the cache."""
_ZONES = (slice(0, 1), slice(1, -1), slice(-1, None))
_EDGES = [zone for zone in product(range(3), repeat=2) if zone != (1, 1)]


def _pixels(features: torch.Tensor) -> torch.Tensor:
    """Channels-last (n, channels, rows, columns) as (pixels, channels), in the same memory."""
    return features.permute(0, 2, 3, 1).view(-1, features.shape[1])


def _add_product(target: torch.Tensor, source: torch.Tensor, matrix: torch.Tensor | None) -> torch.Tensor:
    """Add a 1 x 1 convolution (source channels, target channels) in place; None is the identity."""
    if matrix is None:
        return target.add_(source)
    _pixels(target).addmm_(_pixels(source), matrix)
    return target


def _add_edges(features: torch.Tensor, zones: torch.Tensor) -> None:
    """Add how each edge and corner of `zones` (n, channels, 3, 3) differs from its centre."""
    differences = zones - zones[..., 1:2, 1:2]
    for row, column in _EDGES:
        features[..., _ZONES[row], _ZONES[column]].add_(differences[..., row, column, None, None])


def _reached_columns(gradient: torch.Tensor) -> torch.Tensor:
    """Where a block's two convolutions can carry a gradient: two columns to each side of a non-zero one."""
    by_row = gradient.movedim(1, 3).flatten(0, 1)
    used = by_row.abs().sum(dim=0).sum(dim=1) != 0
    return max_pool1d(used[None].float(), 5, stride=1, padding=2)[0].nonzero()[:, 0]


def _spread_columns(narrow: torch.Tensor, kept: torch.Tensor, columns: int) -> torch.Tensor:
    """Features of `columns` columns, zero but for the `kept` ones."""
    count, channels, rows, _ = narrow.shape
    whole = narrow.new_zeros(count, rows, columns, channels)
    whole[:, :, kept] = narrow.movedim(1, 3)
    return whole.movedim(3, 1)


def _matrix(layer: nn.Module, channels: int) -> torch.Tensor:
    """(outputs, channels) of a 1 x 1 convolution, or of the identity."""
    return layer.weight.flatten(1) if isinstance(layer, nn.Conv2d) else torch.eye(channels)


class _FrozenBlock(nn.Module):
    """A block with its normalisation, and any 1 x 1 convolution before or after it, folded into its weights.

    `skip` counts the channels of a second input. With a `stem`, the inputs are the stem's own and the time
    embedding. A `sparse` block expects its output's gradient to be zero in most columns.
    """

    def __init__(
        self, block: Block, skip: int, stem: nn.Conv2d | None, head: nn.Conv2d | None, sparse: bool
    ) -> None:
        super().__init__()
        self._block, self._stem, self._head, self._sparse = block, stem, head or nn.Identity(), sparse
        assert block.norm.running_var is not None
        first = block.first.weight * (block.norm.running_var + block.norm.eps).rsqrt()[:, None, None]
        outputs, inputs = first.shape[:2]
        before = torch.eye(inputs) if stem is None else torch.eye(inputs, outputs) @ stem.weight.flatten(1)
        after = _matrix(self._head, outputs)
        first = torch.einsum("oiyx,ij->ojyx", first, before)
        second = torch.einsum("po,oiyx->piyx", after, block.second.weight)
        shortcut = after @ _matrix(block.shortcut, inputs) @ before
        self._shortcut = None if torch.equal(shortcut, torch.eye(outputs)) else shortcut
        self._parts = [inputs - skip, skip] if skip else [first.shape[1]]
        self._zones, self._bias = self._respond(torch.zeros(1, inputs))
        self._first = convolution(first, self._zones[0, :, 1, 1].contiguous(), self._parts)
        self._second = convolution(second, self._bias.flatten())
        self._first_adjoint, self._second_adjoint = adjoint(first), adjoint(second)

    def _respond(self, constant: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What an input (n, channels) that is the same in every pixel gives before the swish, and past it.

        Zero padding makes the first differ along the edges, so it is (n, outputs, 3, 3), a value a zone.
        """
        block, image = self._block, constant[..., None, None]
        assert block.second.bias is not None
        zones = block.first(block.norm(image.repeat(1, 1, 3, 3)))
        return zones, self._head(block.shortcut(image) + block.second.bias[:, None, None])

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        if self._stem is None:
            return _BlockFunction.apply(self, None, *inputs)
        noisy, time = inputs
        assert self._stem.bias is not None
        constant = torch.cat([self._stem.bias.expand(len(time), -1), time[..., 0, 0]], dim=1)
        return _BlockFunction.apply(self, constant, noisy)

    def push(self, inputs: list[torch.Tensor], constant: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        """The output, and the swish's input, which is all that `pull` needs."""
        zones, bias = (self._zones, self._bias) if constant is None else self._respond(constant)
        inner = self._first(*inputs)
        _add_edges(inner, zones)
        if constant is not None:
            inner += (zones - self._zones)[..., 1:2, 1:2]
        output = self._second(silu(inner))
        if constant is not None:
            output += bias - self._bias
        matrices = [None] if self._shortcut is None else self._shortcut.T.split(self._parts)
        for features, matrix in zip(inputs, matrices, strict=True):
            _add_product(output, features, matrix)
        return output, inner

    def pull(self, gradient: torch.Tensor, inner: torch.Tensor) -> list[torch.Tensor]:
        """The output's gradient to each input's."""
        columns = gradient.shape[-1]
        kept = _reached_columns(gradient) if self._sparse else None
        if kept is None or not 0 < len(kept) < 0.7 * columns:
            return [channels_last(part) for part in self._pull(gradient, inner)]
        narrow = (
            features.movedim(1, 3).index_select(2, kept).movedim(3, 1) for features in (gradient, inner)
        )
        return [_spread_columns(part, kept, columns) for part in self._pull(*narrow)]

    def _pull(self, gradient: torch.Tensor, inner: torch.Tensor) -> tuple[torch.Tensor, ...]:
        slope = self._second_adjoint(gradient)
        torch.ops.aten.silu_backward(slope, inner, grad_input=slope)
        return _add_product(self._first_adjoint(slope), gradient, self._shortcut).split(self._parts, dim=1)


class _BlockFunction(torch.autograd.Function):
    """Hides a block's in-place work from autograd."""

    @staticmethod
    def forward(context: Any, block: _FrozenBlock, constant: Any, *inputs: torch.Tensor) -> torch.Tensor:
        output, inner = block.push([channels_last(features) for features in inputs], constant)
        context.block = block
        context.save_for_backward(inner)
        return output

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        return None, None, *context.block.pull(channels_last(gradient), *context.saved_tensors)


class FrozenUNet:
    """Called like the network, of which it keeps a copy in evaluation mode."""

    def __init__(self, network: ZeaUNet) -> None:
        self._network = copy = deepcopy(network).cpu().eval().requires_grad_(False)
        levels: list[Any] = [*copy.down, copy.middle, *copy.up]
        first, last = levels[0][0], levels[-1][-1]
        for number, blocks in enumerate(levels):
            for index, block in enumerate(list(blocks)):
                blocks[index] = _FrozenBlock(
                    block,
                    skip=block.first.out_channels if number > len(copy.down) else 0,
                    stem=copy.stem if block is first else None,
                    head=copy.head if block is last else None,
                    # The guidance sees a few lines, and its gradient has not yet spread far from them.
                    sparse=blocks is levels[-1],
                )
        for folded in ("stem", "head"):
            copy.set_submodule(folded, nn.Identity())

    def __call__(self, noisy: torch.Tensor, noise_variance: torch.Tensor) -> torch.Tensor:
        size = max(1, _CHUNK_PIXELS // noisy[0, 0].numel())
        return torch.cat(list(map(self._network, noisy.split(size), noise_variance.split(size))))
