"""From a heat map to flowers, on the device that holds them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from napari_anthesis.models.net import COARSEST, MOST_CANDIDATES, SAME_FLOWER, STRIDE, Peaks

if TYPE_CHECKING:
    from napari_anthesis.models.centres import CentreNet

_ROWS = 32
_APART, _ALIKE = 0.3, 0.8
"""The IoUs with a better box at which a score starts to fade, and at which it is gone."""


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the intersection and the union of paired boxes."""
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = sides.clamp(min=0).prod(-1)
    areas = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return shared, areas - shared


def find_peaks(net: CentreNet, pixels: Tensor, floor: float) -> Peaks:
    """Find every flower centred in the cores of tiles that have a halo.

    A cell's score fades as a better cell within the net's reach describes more nearly
    the same box. So touching flowers are told apart by their boxes, even under one
    hump of heat. This looks only at cells that the halo makes exact, so the answer is
    that of the whole image. A box is the mean of its like, weighted by their scores.
    """
    trim = (net.halo - (net.reach + 1) * STRIDE) // COARSEST * COARSEST
    margin = (net.halo - trim) // STRIDE
    features = net(pixels, trim)
    # The heads run in full precision. Converting all features at once would overflow the cache.
    weight, bias = (
        torch.cat([getattr(h, p) for h in (net.heat, net.edges)]) for p in ("weight", "bias")
    )
    heads = torch.cat(
        [functional.linear(r.float(), weight, bias) for r in features.split(_ROWS, 1)], 1
    )
    core = heads[:, margin:-margin, margin:-margin, 0]
    cells = (core >= torch.tensor(floor).logit().item()).nonzero()

    def around(cells: Tensor, reach: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the cells' faded scores, and the boxes around each with their votes."""
        span = torch.arange(-reach, reach + 1, device=cells.device)
        dy, dx = torch.cartesian_prod(span, span).T
        near = heads[cells[:, :1], cells[:, 1:2] + margin + dy, cells[:, 2:] + margin + dx]
        heat, middle = near[..., 0], len(dx) // 2
        boxes = net.corners(near[..., 1:]) + torch.stack([dx, dy, dx, dy], 1) * STRIDE
        iou = torch.div(*overlap(boxes, boxes[:, middle, None]))
        own, earlier = heat[:, middle, None], torch.arange(len(dx), device=cells.device) < middle
        better = (heat > own) | ((heat == own) & earlier)
        fade = ((_ALIKE - (iou * better).amax(1)) / (_ALIKE - _APART)).clamp(0, 1)
        return own[:, 0].sigmoid() * fade, boxes, heat.sigmoid() ** 2 * (iou > SAME_FLOWER)

    cells = cells[around(cells, 1)[0] >= floor]
    scores, boxes, votes = around(cells, net.reach)
    kept = (scores >= floor).nonzero()[:, 0]
    cells, votes = cells[kept], votes[kept, :, None]
    chosen = features[cells[:, 0], cells[:, 1] + margin, cells[:, 2] + margin]
    species = net.species(chosen.float()).softmax(1)
    probabilities, candidates = species.topk(min(MOST_CANDIDATES, species.shape[1]))
    corners = (boxes[kept] * votes).sum(1) / votes.sum(1)
    return Peaks(cells, corners, scores[kept], candidates, probabilities)
