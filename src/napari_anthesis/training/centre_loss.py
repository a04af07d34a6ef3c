"""What `fast` and `accurate` are asked to predict, and the price of missing it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_anthesis.boxes import Array
from napari_anthesis.models.centres import CentreNet
from napari_anthesis.models.net import STRIDE
from napari_anthesis.models.peaks import overlap
from napari_anthesis.training.crops import Sheet


def _targets(crop: Sheet) -> tuple[Array, Array, Array]:
    """Return for each cell its wanted heat, its flower, and whether it is judged."""
    cells = len(crop.pixels) // STRIDE
    judged = np.ones((cells, cells), bool)
    for x0, y0, x1, y1 in (crop.unsure / STRIDE).clip(0, cells).tolist():
        judged[int(y0) : int(y1) + 1, int(x0) : int(x1) + 1] = False
    if not len(crop.corners):
        return np.zeros(judged.shape), np.zeros(judged.shape, int), judged
    centres = (crop.corners[:, :2] + crop.corners[:, 2:]) / 2
    spread = np.maximum((crop.corners[:, 2:] - crop.corners[:, :2]) / 5, 2.2)
    places = (np.arange(cells) + 0.5) * STRIDE
    bumps = np.exp(-0.5 * ((places - centres[..., None]) / spread[..., None]) ** 2)
    bumps /= bumps.max(2, keepdims=True)
    each = bumps[:, 1, :, None] * bumps[:, 0, None, :]
    heat = each.max(0)
    return heat, each.argmax(0), judged | (heat == 1)


def centre_loss(net: CentreNet, pixels: Tensor, crops: Sequence[Sheet]) -> Tensor:
    """Gaussian focal loss on centres; GIoU and cross-entropy on the cells near them."""
    features = net(pixels).float()
    with torch.autocast(pixels.device.type, enabled=False):
        return _loss(net, features, crops)


def _loss(net: CentreNet, features: Tensor, crops: Sequence[Sheet]) -> Tensor:
    def tensor(values: Array) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(features.device)

    heat, flower, judged = (np.stack(t) for t in zip(*map(_targets, crops), strict=True))
    logits = net.heat(features)[..., 0]
    chance = logits.sigmoid()
    hit = tensor(heat == 1) * (1 - chance) ** 2 * functional.logsigmoid(logits)
    clear = tensor((1 - heat) ** 4 * judged) * chance**2 * functional.logsigmoid(-logits)
    flowers = max(int((heat == 1).sum()), len(crops))
    loss = -(hit + clear).sum() / flowers

    crop, row, column = near = np.nonzero(heat > 0.3)
    first = np.cumsum([0, *(len(c.corners) for c in crops)])
    which = first[crop] + flower[near]
    weight = heat[near] ** 2
    weight = tensor(weight / np.bincount(which, weight)[which]) / flowers
    cell = np.tile((np.stack([column, row], 1) + 0.5) * STRIDE, 2)
    wanted = tensor(np.concatenate([c.corners for c in crops])[which] - cell)
    species = tensor(np.concatenate([c.species for c in crops])[which]).long()
    chosen = features[tuple(torch.from_numpy(axis) for axis in near)]
    boxes = net.corners(chosen)
    shared, union = overlap(boxes, wanted)
    hull = (
        torch.maximum(boxes[:, 2:], wanted[:, 2:]) - torch.minimum(boxes[:, :2], wanted[:, :2])
    ).prod(1)
    misplaced = 2 - shared / union - union / hull
    named = net.species(chosen)
    if net.gate is not None:
        named = net.gate(named, tensor(np.array([c.flowering for c in crops])[crop]))
    misnamed = functional.cross_entropy(named, species, reduction="none", label_smoothing=0.02)
    total: Tensor = loss + (weight * (2 * misplaced + 0.5 * misnamed)).sum()
    return total
