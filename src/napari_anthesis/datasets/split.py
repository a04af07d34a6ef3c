"""Hold some checked ground out of training, to judge the model on."""

from __future__ import annotations

import hashlib
import math

import numpy as np

from napari_anthesis.boxes import Boxes
from napari_anthesis.datasets.dataset import Dataset
from napari_anthesis.formats.annotations import path_parts
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.imagery.raster import Window
from napari_anthesis.store.corrections import in_areas

_SHARE = 0.15
_FEWEST = 40
_MOST_SHARE = 0.27
_FEWEST_PARTS = 8


Ground = dict[str, list[list[int]]]
"""Windows of images, which are known by a digest of their name and size."""


def ground_of(dataset: Dataset, earlier: Ground) -> Ground:
    """Add a data set's checked areas to the ground that a model has learned from."""
    ground = {image: list(windows) for image, windows in earlier.items()}
    for image, window in dataset.areas():
        if list(window) not in (
            known := ground.setdefault(_digest(dataset.mosaics[image].info), [])
        ):
            known.append(list(window))
    return ground


def _digest(image: ImageInfo) -> str:
    name = (path_parts(image.name)[-1:], image.frame, image.width, image.height)
    return hashlib.sha256(repr(name).encode()).hexdigest()[:12]


def hold_out(dataset: Dataset, seed: int, learned: Ground) -> tuple[Dataset, Dataset | None]:
    """Return ground to learn from and ground to judge on; the second only if labels allow.

    Whole areas are held out where there are enough of them, and otherwise parts.
    Ground that the starting model has already `learned` is never held out.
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
        seen = learned.get(_digest(dataset.mosaics[image].info), ())
        if any(window.within(Window(*corners)).area for corners in seen):
            continue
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
