"""From a heat map to flowers, on the device that holds them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from napari_anthesis.models.net import COARSEST, MOST_CANDIDATES, SAME_FLOWER, STRIDE, Peaks

if TYPE_CHECKING:
    from napari_anthesis.models.centres import CentreNet

_ROWS = 32


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the intersection and the union of paired boxes."""
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = sides.clamp(min=0).prod(-1)
    areas = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return shared, areas - shared


def find_peaks(net: CentreNet, pixels: Tensor, floor: float) -> Peaks:
    """Find every flower centred in the cores of tiles that have a halo.

    A cell is a flower when it beats its eight neighbours, and no better cell
    within the net's reach describes the same box. Both rules look only at cells that the
    halo makes exact, so the answer is that of the whole image. The box is
    the mean of those that describe it, weighted by their scores.
    """
    trim = (net.halo - (net.reach + 1) * STRIDE) // COARSEST * COARSEST
    margin = (net.halo - trim) // STRIDE
    features = net(pixels, trim)
    # The heads run in full precision. Converting all features at once would overflow the cache.
    heat = torch.cat([net.heat(rows.float())[..., 0] for rows in features.split(_ROWS, 1)], 1)
    core = heat[:, margin:-margin, margin:-margin]
    cells = (core >= torch.tensor(floor).logit().item()).nonzero()

    def around(cells: Tensor, reach: int) -> tuple[tuple[Tensor, Tensor, Tensor], Tensor, Tensor]:
        span = torch.arange(-reach, reach + 1, device=cells.device)
        dy, dx = torch.cartesian_prod(span, span).T
        at = (cells[:, :1], cells[:, 1:2] + margin + dy, cells[:, 2:] + margin + dx)
        others = heat[at]
        own = others[:, len(dx) // 2, None]
        earlier = torch.arange(len(dx), device=cells.device) < len(dx) // 2
        better = (others > own) | ((others == own) & earlier)
        return at, better, torch.stack([dx, dy, dx, dy], 1) * STRIDE

    cells = cells[~around(cells, 1)[1].any(1)]
    at, better, shifts = around(cells, net.reach)
    nearby = features[at].float()
    boxes = net.corners(nearby) + shifts
    middle = len(shifts) // 2
    shared, union = overlap(boxes, boxes[:, middle, None])
    same = shared > SAME_FLOWER * union
    kept = (~(better & same).any(1)).nonzero()[:, 0]
    votes = (heat[at].sigmoid() ** 2 * same)[kept, :, None]
    cells = cells[kept]
    species = net.species(nearby[kept, middle]).softmax(1)
    probabilities, candidates = species.topk(min(MOST_CANDIDATES, species.shape[1]))
    scores = core[cells.unbind(1)].sigmoid()
    return Peaks(
        cells, (boxes[kept] * votes).sum(1) / votes.sum(1), scores, candidates, probabilities
    )
