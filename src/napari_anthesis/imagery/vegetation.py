"""Tell bare ground from vegetation by NDVI."""

from __future__ import annotations

import numpy as np

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.errors import AnthesisError
from napari_anthesis.imagery.mosaic import Mosaic
from napari_anthesis.imagery.raster import Window

_BANDS = ("red", "nir")
_LEAST_COVER = 0.1


def check_ndvi(mosaic: Mosaic, least: float) -> None:
    """Refuse a level that NDVI cannot have, or an image without its two bands."""
    if not -1 < least < 1:
        raise AnthesisError(f"An NDVI of {least} is out of range. Give one between -1 and 1.")
    mosaic.band_indices(_BANDS, "NDVI")


def among_plants(mosaic: Mosaic, boxes: Boxes, least: float) -> Array:
    """Return which boxes have an NDVI of `least` on a tenth of the ground in and around them.

    Petals have the NDVI of soil, so a box is grown by its own size on each side.
    """
    if not len(boxes):
        return np.ones(0, bool)
    grown = (boxes.corners + (boxes.sizes[:, None] + 1) * (-1, -1, 1, 1)).astype(int)
    grown = grown.clip(0, mosaic.bounds[2:] * 2)
    whole = Window(*grown[:, :2].min(0).tolist(), *grown[:, 2:].max(0).tolist())
    values, valid = mosaic.stored(whole, mosaic.band_indices(_BANDS))
    red, nir = np.moveaxis(values.astype(np.float32), 2, 0)
    valid = np.ones(whole.shape, bool) if valid is None else valid
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        plants = ((nir - red) / (nir + red) >= least) & valid
    around = [Window(*corners).slices(whole) for corners in grown.tolist()]
    return np.array([plants[at].sum() >= _LEAST_COVER * valid[at].sum() for at in around])
