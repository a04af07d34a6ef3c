"""What `fast` and `accurate` share: a heat map of flower centres, with a box at each."""

from __future__ import annotations

import copy
import itertools
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

STRIDE = 4
"""Pixels to a cell of the heat map."""

COARSEST = 16
"""Pixels to a cell of the coarsest features. Tiles and halos are multiples of it."""


def block(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    """Make a convolution with its norm and activation."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class CentreNet(nn.Module):
    """A trunk of three stages, an additive context path, and heads on cells of 4 px.

    It takes 8-bit levels as they are. Only `heat` is needed at every cell;
    `edges` and `species` are applied to the features of chosen cells.

    Attributes
    ----------
    flower_px : int
        Images are resampled so that flowers are about this many pixels across.
    halo : int
        The pixels around a tile that decide its boxes.
    reach : int
        How many cells apart two peaks may be and still be one flower.
    """

    flower_px: ClassVar[int]
    halo: ClassVar[int]
    reach: ClassVar[int]

    def __init__(
        self,
        stages: tuple[nn.Module, nn.Module, nn.Module],
        widths: tuple[int, int, int],
        species: int,
    ) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.fine, self.middle, self.coarse = stages
        self.from_coarse = nn.Conv2d(coarse, middle, 1)
        self.from_middle = nn.Conv2d(middle, fine, 1)
        self.blend = block(fine, fine)
        self.heat = nn.Linear(fine, 1)
        self.edges = nn.Linear(fine, 4)
        self.species = nn.Sequential(nn.Linear(fine, 64), nn.ReLU(), nn.Linear(64, species))
        nn.init.constant_(self.heat.bias, -4.0)
        nn.init.zeros_(self.edges.weight)
        nn.init.zeros_(self.edges.bias)

    def forward(self, pixels: Tensor, trim: int = 0) -> Tensor:
        """Turn (N, H, W, bands) pixels into features for each cell, less `trim` px on each side."""
        fine = self.fine(pixels.permute(0, 3, 1, 2).to(self.from_coarse.weight.dtype))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        fine, middle, coarse = (
            _trimmed(t, trim // s) for t, s in ((fine, 4), (middle, 8), (coarse, 16))
        )
        context = _doubled(self.from_coarse(coarse)).add_(middle)
        context = _doubled(self.from_middle(context)).add_(fine)
        features: Tensor = self.blend(context)
        return features.permute(0, 2, 3, 1)

    def corners(self, features: Tensor) -> Tensor:
        """Return each cell's box, relative to the cell's centre."""
        raw = self.edges(features)
        centre = raw[..., :2] * (self.flower_px / 4)
        half = raw[..., 2:].clamp(-2.5, 2.5).exp() * (self.flower_px / 2)
        return torch.cat([centre - half, centre + half], -1)

    def folded(self, device: torch.device, dtype: torch.dtype) -> Self:
        """Return a copy for detection: norms folded, the convolutions in `dtype`."""
        net = copy.deepcopy(self).cpu().eval().requires_grad_(False)
        for module in list(net.modules()):
            for (first, conv), (second, norm) in itertools.pairwise(list(module.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(module, first, fuse_conv_bn_eval(conv, norm))
                    setattr(module, second, nn.Identity())
        for module in net.modules():
            if isinstance(module, nn.Conv2d):
                module.to(dtype).to(memory_format=torch.channels_last)
        return net.to(device)


def _trimmed(features: Tensor, cells: int) -> Tensor:
    return features[..., cells:-cells, cells:-cells] if cells else features


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the intersection and the union of paired boxes."""
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = sides.clamp(min=0).prod(-1)
    areas = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return shared, areas - shared
