import torch

from workbench.core import filters


def test_a_resizing_matrix_is_made_on_the_cpu_whatever_the_default_device():
    """Training makes its device the default, and MPS cannot pool 128 cells to 48."""
    filters._resize_matrix.cache_clear()
    images = torch.rand(1, 128, 128, generator=torch.Generator().manual_seed(0))
    with torch.device("meta"):
        small = filters.resize(images, (48, 48), "area")
    torch.testing.assert_close(small, torch.nn.functional.adaptive_avg_pool2d(images, 48))
