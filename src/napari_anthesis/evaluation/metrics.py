"""How well predictions agree with labels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.evaluation.matching import Pairs
from napari_anthesis.store.corrections import in_areas

_IOUS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Scores:
    """The result of an evaluation. A ratio of nothing is None.

    Attributes
    ----------
    precision, recall, f1, count_ratio
        Of the accepted boxes, matched as `matching` says.
    ap50, ap
        COCO's average precision at IoU 0.5 and from 0.5 to 0.95, over boxes of
        every score and without a cap on their number. Points have none.
    """

    precision: float | None
    recall: float | None
    f1: float | None
    ap50: float | None
    ap: float | None
    count_ratio: float | None
    labelled: int
    predicted: int
    hits: int
    threshold: float | None
    matching: str
    species_compared: bool


def score(
    predictions: Boxes,
    labels: Boxes,
    *,
    threshold: float | None = None,
    iou: float = 0.5,
    within: float | None = None,
    by_species: bool = True,
    crowds: Boxes | None = None,
) -> Scores:
    """Match by `iou`, or by centres `within` so many pixels. Boxes in `crowds` are never false."""
    predictions = predictions.renamed(labels.names)
    if not by_species:
        predictions, labels = (
            replace(b, species=np.zeros_like(b.species)) for b in (predictions, labels)
        )
    judged = ~in_areas(predictions, Boxes.labelled() if crowds is None else crowds)
    overlaps = Pairs.of(predictions, labels)
    hit = overlaps.hits(iou) if within is None else Pairs.of(predictions, labels, within).hits()
    accepted = predictions.reaching(threshold or 0) & (judged | hit)
    hits, predicted, labelled = int(hit[accepted].sum()), int(accepted.sum()), len(labels)
    precisions = (
        [_mean_precision(predictions, labels, overlaps.hits(least), judged) for least in _IOUS]
        if labelled and labels.sizes.all() and predictions.sizes.all()
        else []
    )
    return Scores(
        precision=_ratio(hits, predicted),
        recall=_ratio(hits, labelled),
        f1=_ratio(2 * hits, predicted + labelled),
        ap50=precisions[0] if precisions else None,
        ap=_ratio(sum(precisions), len(precisions)),
        count_ratio=_ratio(predicted, labelled),
        labelled=labelled,
        predicted=predicted,
        hits=hits,
        threshold=threshold,
        matching=f"IoU {iou:g}" if within is None else f"centres within {within:g} px",
        species_compared=by_species,
    )


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean_precision(predictions: Boxes, labels: Boxes, hit: Array, judged: Array) -> float:
    order = np.lexsort((predictions.images, -predictions.scores))
    order = order[(judged | hit)[order]]
    each = []
    for species, labelled in zip(*np.unique(labels.species, return_counts=True), strict=True):
        found = np.cumsum(hit[order[predictions.species[order] == species]])
        precision = np.append(found / np.arange(1, len(found) + 1), 0)
        best_beyond = np.maximum.accumulate(precision[::-1])[::-1]
        each.append(best_beyond[np.searchsorted(found / labelled, _RECALLS)].mean())
    return float(np.mean(each))


def unbiased_threshold(scores: Array, flowers: int) -> float:
    """Return the threshold at which as many boxes are accepted as there are flowers."""
    ranked = np.concatenate([[1], np.sort(scores)[::-1], np.zeros(flowers + 1)])
    return float(ranked[flowers : flowers + 2].mean())
