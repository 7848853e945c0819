"""The Gaussian update of an image by what was measured of it."""

from collections.abc import Callable

import torch

from workbench.mri.encoding import Encoding

Operator = Callable[[torch.Tensor], torch.Tensor]
_TINY = 1e-12


def as_complex(values: torch.Tensor) -> torch.Tensor:
    """torch multiplies two complex tensors several times faster than a real and a complex one."""
    return values.to(torch.complex64)


def correction(
    encoding: Encoding, residual: torch.Tensor, weigh: Operator, spread: Operator, steps: int
) -> torch.Tensor:
    """Towards the d that minimises |A d - residual|^2_P + |d|^2_(C^-1), with C as the preconditioner.

    `weigh` applies P and `spread` C. C is never inverted: `dual` follows C^-1 `direction`.
    """
    dual = gradient = encoding.adjoint(weigh(residual))
    direction = spread(gradient)
    size, found = encoding.dot(gradient, direction), torch.zeros_like(direction[0])
    for step in range(steps):
        weighted = weigh(seen := encoding.forward(direction))
        length = as_complex(size / (encoding.dot(seen, weighted) + encoding.dot(direction, dual) + _TINY))
        found = torch.addcmul(found, length, direction)
        if step < steps - 1:
            gradient = gradient - length * (encoding.adjoint(weighted) + dual)
            earlier, size = size, encoding.dot(gradient, conditioned := spread(gradient))
            kept = as_complex(size / (earlier + _TINY))
            direction, dual = torch.addcmul(conditioned, kept, direction), torch.addcmul(gradient, kept, dual)
    return found
