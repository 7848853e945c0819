"""Resampling and blur. As matrix products, a CPU runs them several times faster than `interpolate`."""

from functools import cache

import torch
from torch.nn.functional import grid_sample, interpolate

from workbench.core.device import constant


def blur_matrix(size: int, sigma: float | torch.Tensor) -> torch.Tensor:
    """(size, size): a Gaussian blur with a standard deviation of `sigma` cells, whose rows sum to one."""
    cells = torch.arange(size, dtype=torch.float32)
    # The clamp keeps subnormal numbers, which are slow, out of the products.
    return torch.softmax((-0.5 * ((cells[:, None] - cells) / sigma) ** 2).clamp(min=-25), dim=1)


@cache
def _resize_matrix(old: int, new: int, mode: str, device: torch.device) -> torch.Tensor:
    """(new, old). Made on the CPU whatever the default device: MPS pools only by whole factors."""
    identity = torch.eye(old, device="cpu")
    return interpolate(identity[None, None], (new, old), mode=mode)[0, 0].to(device)


def _rows_doubled(images: torch.Tensor) -> torch.Tensor:
    edged = torch.cat([images[..., :1, :], images, images[..., -1:, :]], dim=-2)
    halves = [images.lerp(edged[..., :-2, :], 0.25), images.lerp(edged[..., 2:, :], 0.25)]
    return torch.stack(halves, dim=-2).flatten(-3, -2)


def resize(images: torch.Tensor, shape: tuple[int, int], mode: str = "bilinear") -> torch.Tensor:
    """(..., rows, columns) to (..., *shape). Mode "area" shrinks; "bilinear" and "bicubic" enlarge."""
    rows, columns = images.shape[-2:]
    # Halving is the commonest change, and a sum is ten times quicker still.
    for axis, old, new in ((-2, rows, shape[0]), (-1, columns, shape[1])):
        if mode == "area" and old == 2 * new:
            even, odd = images.unflatten(axis, (new, 2)).unbind(axis)
            return resize(even.lerp(odd, 0.5), shape, mode)
    if mode == "bilinear" and shape[0] == 2 * rows:
        return _rows_doubled(resize(images, (rows, shape[1])))
    # Rows are changed while the image is at its narrowest.
    if columns < shape[1] and rows != shape[0]:
        return resize(resize(images, (shape[0], columns), mode), shape, mode)
    if columns != shape[1]:
        images = images @ _resize_matrix(columns, shape[1], mode, images.device).T
    if rows != shape[0]:
        images = _resize_matrix(rows, shape[0], mode, images.device) @ images
    return images


def look_up(maps: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    """Maps (batch, channels, rows, columns) at `places` (batch, ..., 2), x then y from -1 to 1.

    Outside, the border's value. The clamp stands in for a padding mode that Apple's GPUs have lacked.
    """
    edge = constant((1 - 1 / maps.shape[3], 1 - 1 / maps.shape[2]), maps.device)
    return grid_sample(maps, places.clamp(-edge, edge), align_corners=False)
