"""Hold some checked ground out of training, to judge the model on."""

from __future__ import annotations

import math

import numpy as np

from napari_anthesis.boxes import Boxes
from napari_anthesis.datasets.dataset import Dataset
from napari_anthesis.imagery.raster import Window
from napari_anthesis.store.corrections import in_areas

_SHARE = 0.15
_FEWEST = 40
_MOST_SHARE = 0.27
_FEWEST_PARTS = 8


def hold_out(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset | None]:
    """Return ground to learn from and ground to judge on; the second only if labels allow.

    Whole areas are held out where there are enough of them, and otherwise parts.
    """
    parts = list(dataset.areas())
    if len(parts) < _FEWEST_PARTS:
        side = math.sqrt(sum(window.area for _, window in parts) / _FEWEST_PARTS)
        parts = [(image, piece) for image, window in parts for piece in _even_pieces(window, side)]
    labels = dataset.on_checked_ground(dataset.boxes)
    wanted = max(_FEWEST, _SHARE * len(labels))
    held, taken = [], np.zeros(len(labels), bool)
    in_all = np.bincount(labels.species)
    for number in np.random.default_rng(seed).permutation(len(parts)).tolist():
        image, window = parts[number]
        rows = np.flatnonzero(labels.images == image)
        more = taken.copy()
        more[rows] |= in_areas(labels[rows], Boxes.labelled(list(window), images=image))
        spared = (np.bincount(labels.species[more], minlength=len(in_all)) <= in_all / 2).all()
        if spared and more.sum() <= _MOST_SHARE * len(labels):
            held.append(number)
            taken = more
        if taken.sum() >= wanted:
            break
    if taken.sum() < _FEWEST:
        return dataset, None
    rest = [part for number, part in enumerate(parts) if number not in held]
    return dataset.only(rest), dataset.only([parts[number] for number in held])


def _even_pieces(window: Window, side: float) -> list[Window]:
    height, width = (math.ceil(length / math.ceil(length / side)) for length in window.shape)
    return list(window.pieces(height, width))
