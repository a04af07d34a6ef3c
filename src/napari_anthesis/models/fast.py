"""The `fast` detector: a heat map of flower centres, with a box at each."""

from __future__ import annotations

import copy
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

STRIDE = 4
"""Pixels to a cell of the heat map."""

HALO = 64
"""Pixels around a tile that decide its boxes; a multiple of the coarsest stride, 16."""

FLOWER_SIZE = 16.0
"""Images are resampled so that flowers are about this many pixels across."""

WIDTH = 32


def _block(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class FastNet(nn.Module):
    """A shallow trunk, an additive context path, and heads on cells of 4 px.

    It takes 8-bit levels as they are. Only `heat` is needed at every cell;
    `edges` and `species` are applied to the features of chosen cells.
    """

    def __init__(self, bands: int, species: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(_block(bands, WIDTH, STRIDE, kernel=6), _block(WIDTH, WIDTH))
        self.middle = nn.Sequential(_block(WIDTH, 64, 2), _block(64, 64))
        self.coarse = nn.Sequential(_block(64, 96, 2), _block(96, 96))
        self.from_coarse = nn.Conv2d(96, 64, 1)
        self.from_middle = nn.Conv2d(64, WIDTH, 1)
        self.blend = _block(WIDTH, WIDTH)
        self.heat = nn.Linear(WIDTH, 1)
        self.edges = nn.Linear(WIDTH, 4)
        self.species = nn.Sequential(nn.Linear(WIDTH, 64), nn.ReLU(), nn.Linear(64, species))
        nn.init.constant_(self.heat.bias, -4.0)
        nn.init.zeros_(self.edges.weight)
        nn.init.zeros_(self.edges.bias)

    def forward(self, pixels: Tensor) -> Tensor:
        """Turn (N, H, W, bands) pixels into (N, H/4, W/4, WIDTH) features."""
        pixels = pixels.permute(0, 3, 1, 2).to(self.from_coarse.weight.dtype)
        fine = self.fine(pixels)
        middle = self.middle(fine)
        context = _doubled(self.from_coarse(self.coarse(middle))).add_(middle)
        context = _doubled(self.from_middle(context)).add_(fine)
        features: Tensor = self.blend(context)
        return features.permute(0, 2, 3, 1)

    def corners(self, features: Tensor) -> Tensor:
        """Return each cell's box, relative to the cell's centre."""
        raw = self.edges(features)
        centre = raw[..., :2] * STRIDE
        half = raw[..., 2:].clamp(-2.5, 2.5).exp() * (FLOWER_SIZE / 2)
        return torch.cat([centre - half, centre + half], -1)

    def folded(self, device: torch.device, dtype: torch.dtype) -> FastNet:
        """Return a copy for detection: norms folded, the convolutions in `dtype`."""
        net = copy.deepcopy(self).eval().requires_grad_(False)
        for block in (*net.fine, *net.middle, *net.coarse, net.blend):
            layers = cast("Any", block)
            layers[0], layers[1] = fuse_conv_bn_eval(layers[0], layers[1]), nn.Identity()
        for module in net.modules():
            if isinstance(module, nn.Conv2d):
                module.to(dtype).to(memory_format=torch.channels_last)
        return net.to(device)


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the intersection and the union of paired boxes."""
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = sides.clamp(min=0).prod(-1)
    areas = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return shared, areas - shared
