"""Learned piecewise-linear functions, one for each filter of a variational network."""

from typing import Any

import torch
from torch.nn.functional import pad

KNOT_SPAN = 3.5


class _Lookup(torch.autograd.Function):
    """intercept[cell] + slope[cell] x. Autograd's own gradient of a gather costs several times as much."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, intercepts: torch.Tensor, slopes: torch.Tensor) -> torch.Tensor:
        filters, cells = slopes.shape
        first = torch.arange(0, filters * cells, cells, dtype=torch.int32, device=x.device)
        cell = x.add(cells / 2).clamp_(0, cells - 1).int().add_(first).view(-1)
        slope = slopes.view(-1).index_select(0, cell).view(x.shape)
        ctx.save_for_backward(x, cell, slope)
        ctx.table = slopes.shape
        return intercepts.view(-1).index_select(0, cell).view(x.shape).addcmul_(slope, x)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        x, cell, slope = ctx.saved_tensors
        by_intercept, by_slope = (
            cell.bincount(weights.reshape(-1), ctx.table.numel()).view(ctx.table)
            for weights in (gradient, gradient * x)
        )
        return gradient * slope, by_intercept, by_slope


def piecewise_linear(x: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Interpolate `values` (filters, knots) at `x` (..., filters), and stay level past the ends.

    `x` counts knots from the middle one.
    """
    knots = values.shape[1]
    slopes = pad(values.diff(dim=1), (1, 1))
    left = torch.arange(-1, knots, device=x.device) - (knots - 1) / 2
    intercepts = torch.cat([values[:, :1], values], dim=1) - slopes * left
    return _Lookup.apply(x.contiguous(), intercepts, slopes)
