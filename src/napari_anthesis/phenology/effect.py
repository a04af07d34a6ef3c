"""What the date did to the species, and which flowers are far out of season."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence

import numpy as np

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.phenology.curves import DAYS, Curves, curves_for, days_of

_NEAR = np.arange(-14, 15)
_HARDLY = 0.02


def moved(boxes: Boxes) -> Array:
    """Return which boxes have another species than the image alone gave them."""
    return np.asarray((boxes.species != boxes.image_species) & ~boxes.by_person)


def out_of_season(boxes: Boxes, curves: Curves, dates: Sequence[dt.date | None]) -> Array:
    """Return which boxes look like a species that hardly flowers within two weeks of their date.

    The image's own species counts, since the date may have renamed the very flower that is early.
    """
    off = np.zeros((len(dates), len(boxes.names)), bool)
    days = days_of(dates)
    for column, curve in enumerate(curves_for(curves, boxes.names)):
        if curve is not None:
            off[:, column] = (days > 0) & (
                curve[(days[:, None] - 1 + _NEAR) % DAYS].max(1) < _HARDLY
            )
    return np.asarray(off[boxes.images, boxes.image_species] & ~boxes.by_person)


def flowers_by_day(boxes: Boxes, dates: Sequence[dt.date | None]) -> dict[str, Array]:
    """Count each species on each day of the year, in the images that have a date."""
    days = days_of(dates)
    counts = np.zeros((len(boxes.names), DAYS + 1), int)
    np.add.at(counts, (boxes.species, days[boxes.images]), 1)
    return dict(zip(boxes.names, counts[:, 1:], strict=True))
