"""How large a data set's flowers are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_anthesis.datasets.dataset import Dataset
from napari_anthesis.imagery.flower_size import FlowerSize


def boxed(dataset: Dataset, size: FlowerSize) -> Dataset:
    """Give clicked points a box."""
    sizes = size.sides(dataset.images)[dataset.boxes.images]
    return replace(dataset, boxes=dataset.boxes.sized(sizes))


def label_size(dataset: Dataset) -> FlowerSize | None:
    """Return the labels' median size, on the ground if every image has a CRS; None of points."""
    labels = dataset.on_checked_ground(dataset.boxes)
    if not len(labels := labels[labels.sizes > 0]):
        return None
    metres = [sides for info in dataset.images if (sides := info.pixel_metres())]
    if len(metres) < len(dataset.images):
        return FlowerSize(round(float(np.median(labels.sizes))))
    centimetres = 100 * np.median((labels.sides * np.array(metres)[labels.images, :2]).max(1))
    return FlowerSize(float(f"{centimetres:.3g}"), "cm")
