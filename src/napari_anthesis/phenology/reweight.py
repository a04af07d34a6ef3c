"""Let the date have a say in each flower's species, and in nothing else."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_anthesis.boxes import Array, Boxes, species_key
from napari_anthesis.errors import listed, nearest
from napari_anthesis.phenology.curves import Curves, curves_for, day_of

FLOOR = 0.05
"""A species' weight out of season, so a date overturns odds of 20 to 1 at most."""


def season_weights(curves: Curves, species: Sequence[str], dates: Sequence[dt.date]) -> Array:
    """Return a weight for each date and species; NaN for a species without a curve."""
    days = [day_of(date) - 1 for date in dates]
    weights = np.full((len(dates), len(species)), np.nan)
    for column, curve in enumerate(curves_for(curves, species)):
        if curve is not None:
            weights[:, column] = FLOOR + (1 - FLOOR) * curve[days]
    return weights


def reweighted(boxes: Boxes, weights: Array) -> Boxes:
    """Choose each species by the image's probabilities and its image's `weights`.

    Species with a curve share out their probability anew. One without a curve
    keeps its own, and a person's choice stands.
    """
    weight = weights[boxes.images[:, None], boxes.candidates]
    has_curve = ~np.isnan(weight)
    weighted = np.where(has_curve, boxes.probabilities * weight, 0)
    share = (boxes.probabilities * has_curve).sum(1) / np.maximum(weighted.sum(1), 1e-30)
    final = np.where(has_curve, weighted * share[:, None], boxes.probabilities)
    chosen = np.take_along_axis(boxes.candidates, final.argmax(1)[:, None], 1)[:, 0]
    return replace(boxes, species=np.where(boxes.by_person, boxes.species, chosen))


def missing_curves(curves: Curves, species: Sequence[str]) -> str | None:
    """Return a message that names the species without a curve, if there are any."""
    have, need = set(map(species_key, curves)), set(map(species_key, species))
    spare = [name for name in curves if species_key(name) not in need]
    missing = [name + nearest(name, spare) for name in species if species_key(name) not in have]
    if not missing:
        return None
    return (
        f"There is no flowering curve for {listed(missing, 8)}, so the date does not weigh for or "
        f"against {'it' if len(missing) == 1 else 'them'}."
    )
