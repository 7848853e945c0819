"""The two EchoNet-LVH networks, each with its own input convention and its rule for a heatmap's mass.

Both take grey images (n, rows, columns) in 0..1 and give heatmaps (n, 4, rows, columns), deepest point first.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.functional import interpolate

from workbench.published.resnet import (
    KERAS,
    TORCHVISION,
    Bottleneck,
    Dialect,
    Narrowing,
    ResNet,
    conv_norm,
    stage,
)

_POINTS = 4
_WIDTH = 256
_KERAS_HEAD = KERAS._replace(bias=False, epsilon=1e-3)
_IMAGENET_MEANS = (103.939, 116.779, 123.68)


def _layer(dialect: Dialect, inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(*conv_norm(dialect, inputs, outputs, kernel, 1, dilation), nn.ReLU(inplace=True))


def _enlarge(features: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return interpolate(features, like.shape[-2:], mode="bilinear")


def _pooled_branch(dialect: Dialect, inputs: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), *_layer(dialect, inputs, _WIDTH))


def _local_branches(dialect: Dialect, inputs: int, dilations: Sequence[int]) -> list[nn.Module]:
    return [_layer(dialect, inputs, _WIDTH), *(_layer(dialect, inputs, _WIDTH, 3, d) for d in dilations)]


class _Pyramid(nn.Module):
    """Atrous spatial pyramid pooling: branches that see different distances, merged."""

    def __init__(self, dialect: Dialect, *branches: nn.Module) -> None:
        super().__init__()
        self.convs = nn.ModuleList(branches)
        self.project = _layer(dialect, len(branches) * _WIDTH, _WIDTH)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        branches = [branch(features).expand(-1, -1, *features.shape[-2:]) for branch in self.convs]
        return self.project(torch.cat(branches, dim=1))


class ZeaLvhNet(nn.Module):
    """The paper's and zea's DeepLabV3+. Layers are declared in the order of zea's file."""

    size = (224, 224)

    def __init__(self) -> None:
        super().__init__()
        self.shallow = ResNet(KERAS, stage(KERAS, 64, 64, 2, 1))
        self.tapped = Bottleneck(KERAS, 256, 64)
        self.deep = nn.Sequential(
            stage(KERAS, 256, 128, 4, 2), stage(KERAS, 512, 256, 5, 2), Narrowing(KERAS, 1024, 256)
        )
        self.pyramid = _Pyramid(
            _KERAS_HEAD,
            _pooled_branch(_KERAS_HEAD._replace(bias=True), 256),
            *_local_branches(_KERAS_HEAD, 256, (6, 12, 18)),
        )
        self.detail = _layer(_KERAS_HEAD, 64, 48)
        self.decoder = nn.Sequential(
            _layer(_KERAS_HEAD, _WIDTH + 48, _WIDTH, 3),
            _layer(_KERAS_HEAD, _WIDTH, _WIDTH, 3),
            nn.Conv2d(_WIDTH, _POINTS, 1),
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.shallow(torch.stack([255 * images - mean for mean in _IMAGENET_MEANS], dim=1))
        tap = self.tapped.narrow(features)
        context = self.pyramid(self.deep(self.tapped.widen(tap, features)))
        # zea enlarges before the last 1 x 1 convolution. The two commute, and this way is 64 times smaller.
        return _enlarge(self.decoder(torch.cat([_enlarge(context, tap), self.detail(tap)], dim=1)), images)

    @staticmethod
    def mass(heatmaps: torch.Tensor) -> torch.Tensor:
        return heatmaps.relu()


class OriginalLvhNet(nn.Module):
    """EchoNet-LVH's own DeepLabV3-ResNet50, with the keys of torchvision's."""

    size = (480, 640)

    def __init__(self) -> None:
        super().__init__()
        self.backbone = ResNet(
            TORCHVISION,
            stage(TORCHVISION, 64, 64, 3, 1),
            stage(TORCHVISION, 256, 128, 4, 2),
            stage(TORCHVISION, 512, 256, 6, 1, dilations=(1, 2)),
            stage(TORCHVISION, 1024, 512, 3, 1, dilations=(2, 4)),
        )
        pyramid = _Pyramid(
            TORCHVISION, *_local_branches(TORCHVISION, 2048, (12, 24, 36)), _pooled_branch(TORCHVISION, 2048)
        )
        self.classifier = nn.Sequential(
            pyramid, *_layer(TORCHVISION, _WIDTH, _WIDTH, 3), nn.Conv2d(_WIDTH, _POINTS, 1)
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return _enlarge(
            self.classifier(self.backbone(images[:, None].expand(-1, 3, -1, -1))), images
        ).sigmoid()

    @staticmethod
    def mass(heatmaps: torch.Tensor) -> torch.Tensor:
        return heatmaps * (heatmaps >= 0.3)


LvhNet = ZeaLvhNet | OriginalLvhNet
