"""Find the boxes that lie near each other, without trying every pair."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_anthesis.boxes import Array, Boxes

_FEW_PAIRS = 20_000


def near_pairs(
    a: Boxes, b: Boxes, reach: Array | float, norm: float = 2, theirs: Array | float = 0
) -> tuple[Array, Array]:
    """Return, in order, the rows of boxes in one image whose centres are within reach.

    `reach` is that of each of `a`, and `theirs` what each of `b` adds to it.
    """
    reach, theirs = np.maximum(reach, np.zeros(len(a))), np.maximum(theirs, np.zeros(len(b)))
    if not (len(a) and len(b)):
        return np.empty(0, int), np.empty(0, int)
    far = 4 * (reach.max() + theirs.max() + 1)
    points = [np.column_stack([boxes.centres, boxes.images * far]) for boxes in (a, b)]
    if len(a) * len(b) <= _FEW_PAIRS:  # This spares loading SciPy for a first correction.
        apart = np.linalg.norm(points[0][:, None] - points[1], norm, axis=2)
        i, j = np.nonzero(apart <= reach[:, None] + theirs)
        return i, j
    found = []
    for (rows, own), (others, other) in itertools.product(*map(_trees, points, (reach, theirs))):
        most = reach[rows].max() + theirs[others].max()
        pairs = own.sparse_distance_matrix(other, most, norm, output_type="ndarray")
        i, j = rows[pairs["i"]], others[pairs["j"]]
        found.append((i * len(b) + j)[pairs["v"] <= reach[i] + theirs[j]])
    return np.divmod(np.sort(np.concatenate(found)), len(b))


def _trees(points: Array, reach: Array) -> Iterator[tuple[Array, Any]]:
    """Index points of a like reach together, so that one huge box does not pair all others."""
    from scipy.spatial import KDTree

    kinds = np.log2(reach / (2 * np.median(reach) + 1) + 0.5).clip(-1e-9) // 2
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        yield rows, KDTree(points[rows], balanced_tree=False, compact_nodes=False)
