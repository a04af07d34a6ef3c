"""The `tundra` detector: Faster R-CNN for small flowers, after Stanski and others."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torchvision.ops import roi_pool

from napari_anthesis.models.anchored import ExactAnchors
from napari_anthesis.models.imagenet import VGG16, Standardised, start_from, vgg16_convolutions
from napari_anthesis.models.regions import POOLED, RegionNet

ANCHORS = ((12, 14, 16, 21),), ((1.0,),)
STOCK_ANCHORS = ((128, 256, 512),), ((0.5, 1.0, 2.0),)

_LEVELS_SPREAD = 128


class MeanRemoved(nn.Module):
    """Takes away each band's mean in the training set."""

    mean: Tensor

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(bands))

    def forward(self, pixels: Tensor) -> Tensor:
        """Subtract the means."""
        return pixels - self.mean.to(pixels.dtype)[:, None, None]


class Trunk(nn.Module):
    """Three VGG blocks. The third is the context path, which is added to the second."""

    def __init__(self, bands: int, *, context: bool, prelu: bool) -> None:
        super().__init__()

        def block(*widths: int) -> nn.Sequential:
            layers: list[nn.Module] = []
            for inputs, outputs in itertools.pairwise(widths):
                activation = nn.PReLU(outputs) if prelu else nn.ReLU(inplace=True)
                layers += [nn.Conv2d(inputs, outputs, 3, padding=1), activation]
            return nn.Sequential(*layers)

        self.first = block(bands, 64, 64).append(nn.MaxPool2d(2))
        self.second = block(64, 128, 128)
        self.context = context
        if context:
            self.third = block(128, 256, 256, 256).insert(0, nn.MaxPool2d(2))
            self.back = nn.Sequential(nn.Conv2d(256, 128, 1), nn.ConvTranspose2d(128, 128, 2, 2))
            self.blend = block(128, 128)

    def forward(self, planes: Tensor) -> Tensor:
        """Return 128 features for every 2 px."""
        features: Tensor = self.second(self.first(planes))
        if self.context:
            features = self.blend(self.back(self.third(features)).add_(features))
        return features


class _Pool(nn.Module):
    """RoI pooling, called as torchvision's heads call theirs."""

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, maps: dict[str, Tensor], regions: list[Tensor], sizes: object) -> Tensor:
        pooled: Tensor = roi_pool(maps["0"], regions, POOLED, 1 / self.stride)
        return pooled


class TundraNet(RegionNet):
    """The paper's network, or one of its ablations."""

    flower_px, halo = 16, 48

    def __init__(self, bands: Sequence[str], species: int, switches: Collection[str] = ()) -> None:
        self.stock = "stock-backbone" in switches
        context, prelu = "no-context" not in switches, "relu" not in switches
        super().__init__(
            bands,
            species,
            levels=Standardised(bands) if self.stock else MeanRemoved(len(bands)),
            backbone=vgg16_convolutions(bands)[:-1]
            if self.stock
            else Trunk(len(bands), context=context, prelu=prelu),
            channels=512 if self.stock else 128,
            anchors=ExactAnchors(*(STOCK_ANCHORS if "stock-anchors" in switches else ANCHORS)),
            pool=_Pool(16 if self.stock else 2),
        )
        self.halo = 96 if self.stock else self.halo
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
                nn.init.normal_(layer.weight, std=0.01)
                nn.init.zeros_(layer.get_parameter("bias"))
        if "scaled-init" in switches:
            self._keep_the_signal()

    def _keep_the_signal(self) -> None:
        """Draw weights as He does. With the paper's, the context path gets almost no gradient."""
        for layer in (
            *self.backbone.modules(),
            self.rpn.head.conv[0][0],
            *self.roi_heads.box_head.modules(),
        ):
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, a=0.25)
        if isinstance(self.backbone, Trunk):
            self.backbone.get_parameter("first.0.weight").data /= _LEVELS_SPREAD

    def start(self) -> str:
        """Keep the random weights; only the stock backbone has learned ones."""
        return start_from(VGG16, self, {"features.": "backbone."}) if self.stock else "scratch"
