"""ResNet-50 in its two dialects. Attribute names are those of torchvision's checkpoints."""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import max_pool2d


class Dialect(NamedTuple):
    bias: bool
    """Whether convolutions have one."""
    epsilon: float
    stride_first: bool
    """Whether a block strides in its first convolution, or else in its 3 x 3 one."""


KERAS = Dialect(bias=True, epsilon=1.001e-5, stride_first=True)
TORCHVISION = Dialect(bias=False, epsilon=1e-5, stride_first=False)


def conv_norm(
    dialect: Dialect, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1
) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=dialect.bias)
    return conv, nn.BatchNorm2d(outputs, dialect.epsilon)


class Narrowing(nn.Module):
    """The first two layers of a bottleneck, after which DeepLabV3+ takes its features."""

    def __init__(self, dialect: Dialect, inputs: int, width: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        first, second = (stride, 1) if dialect.stride_first else (1, stride)
        self.conv1, self.bn1 = conv_norm(dialect, inputs, width, 1, first)
        self.conv2, self.bn2 = conv_norm(dialect, width, width, 3, second, dilation)

    def narrow(self, features: torch.Tensor) -> torch.Tensor:
        return self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_())).relu_()

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.narrow(features)


class Bottleneck(Narrowing):
    def __init__(self, dialect: Dialect, inputs: int, width: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__(dialect, inputs, width, stride, dilation)
        # The importer relies on the shortcut coming before the last layer, as it does in Keras's files.
        projection = conv_norm(dialect, inputs, 4 * width, 1, stride) if inputs != 4 * width else ()
        self.downsample = nn.Sequential(*projection)
        self.conv3, self.bn3 = conv_norm(dialect, width, 4 * width)

    def widen(self, narrow: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        return (self.bn3(self.conv3(narrow)) + self.downsample(features)).relu_()

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.widen(self.narrow(features), features)


def stage(
    dialect: Dialect, inputs: int, width: int, count: int, stride: int, dilations: tuple[int, int] = (1, 1)
) -> nn.Sequential:
    """`count` blocks, to 4 x `width` channels. `dilations` are the first block's and the others'."""
    first = Bottleneck(dialect, inputs, width, stride, dilations[0])
    return nn.Sequential(
        first, *(Bottleneck(dialect, 4 * width, width, 1, dilations[1]) for _ in range(count - 1))
    )


class ResNet(nn.Module):
    """The stem, which quarters the image's sides, and then `stages` as layer1, layer2 and so on."""

    def __init__(self, dialect: Dialect, *stages: nn.Module) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(dialect, 3, 64, 7, 2)
        for number, module in enumerate(stages, start=1):
            self.add_module(f"layer{number}", module)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = max_pool2d(self.bn1(self.conv1(images)).relu_(), 3, 2, 1)
        for module in list(self.children())[2:]:
            features = module(features)
        return features
