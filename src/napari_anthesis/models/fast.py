"""The `fast` detector, for flowers that stand out by colour."""

from __future__ import annotations

from torch import nn

from napari_anthesis.models.centres import STRIDE, CentreNet, block


class FastNet(CentreNet):
    """Six convolutions. The first goes straight to cells, which saves much memory traffic."""

    flower_px, halo, reach = 16, 64, 3

    def __init__(self, bands: int, species: int) -> None:
        stages = (
            nn.Sequential(block(bands, 32, STRIDE, kernel=6), block(32, 32)),
            nn.Sequential(block(32, 64, 2), block(64, 64)),
            nn.Sequential(block(64, 96, 2), block(96, 96)),
        )
        super().__init__(stages, (32, 64, 96), species)
