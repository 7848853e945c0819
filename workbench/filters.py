"""Separable image filters as matrix products, which a CPU runs several times faster than `interpolate`."""

from functools import cache

import torch
from torch.nn.functional import interpolate


def blur_matrix(size: int, width: float | torch.Tensor) -> torch.Tensor:
    """(size, size): a Gaussian blur of `width` cells whose rows sum to one."""
    cells = torch.arange(size, dtype=torch.float32)
    # The clamp keeps subnormal numbers, which are slow, out of the products.
    return torch.softmax((-0.5 * ((cells[:, None] - cells) / width) ** 2).clamp(min=-25), dim=1)


@cache
def _resize_matrix(old: int, new: int, mode: str, device: torch.device) -> torch.Tensor:
    """(new, old)."""
    return interpolate(torch.eye(old)[None, None], (new, old), mode=mode)[0, 0].to(device)


def resize(images: torch.Tensor, shape: tuple[int, int], mode: str = "bilinear") -> torch.Tensor:
    """(..., rows, columns) to (..., *shape). Mode "area" shrinks; "bilinear" and "bicubic" enlarge."""
    rows, columns = images.shape[-2:]
    # Rows are changed while the image is at its narrowest.
    if columns < shape[1] and rows != shape[0]:
        return resize(resize(images, (shape[0], columns), mode), shape, mode)
    if columns != shape[1]:
        images = images @ _resize_matrix(columns, shape[1], mode, images.device).T
    if rows != shape[0]:
        images = _resize_matrix(rows, shape[0], mode, images.device) @ images
    return images
