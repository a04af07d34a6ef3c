"""Pair predicted boxes with labelled ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_anthesis.boxes import Array, Boxes, near_pairs


def iou(a: Array, b: Array) -> Array:
    """Return the intersection over union of paired corners."""
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(0).prod(1)
    areas = (a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1)
    return np.asarray(shared / np.maximum(areas - shared, np.finfo(float).tiny))


@dataclass(frozen=True)
class Pairs:
    """Every prediction and label that might be one flower, best score first, then best fit.

    The fit is the IoU, or by centre the negated distance.
    """

    predictions: int
    predicted: Array
    labelled: Array
    fit: Array

    @classmethod
    def of(cls, predictions: Boxes, labels: Boxes, within: float | None = None) -> Pairs:
        """Find the pairs of one species, by overlap or by centres `within` so many pixels."""
        if within is None:
            reach = (predictions.sizes + labels.sizes.max(initial=0)) / 2
            i, j = near_pairs(predictions, labels, reach, np.inf)
            fit = iou(predictions.corners[i], labels.corners[j])
        else:
            i, j = near_pairs(predictions, labels, within)
            fit = -np.hypot(*(predictions.centres[i] - labels.centres[j]).T)
        same = predictions.species[i] == labels.species[j]
        i, j, fit = i[same], j[same], fit[same]
        order = np.lexsort((-j, -fit, i, -predictions.scores[i]))
        return cls(len(predictions), i[order], j[order], fit[order])

    def hits(self, least: float = -np.inf) -> Array:
        """Return which predictions get a label, when each takes the best one still free."""
        hit = [False] * self.predictions
        taken = set()
        good = self.fit >= least
        for i, j in zip(self.predicted[good].tolist(), self.labelled[good].tolist(), strict=True):
            if not hit[i] and j not in taken:
                hit[i] = True
                taken.add(j)
        return np.array(hit, bool)
