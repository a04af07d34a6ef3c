"""A finished tile, and its boxes as the survey file packs them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_anthesis.boxes import Boxes
from napari_anthesis.imagery.raster import Window


@dataclass(frozen=True)
class Tile:
    """A finished tile: its pixels in the image, the valid ground in it, and its boxes.

    One that is valid only in part has a packed `mask`.
    """

    image: int
    window: Window
    pixels: float
    area_m2: float | None
    boxes: Boxes
    mask: bytes | None = None


def _layout(candidates: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("ids", "<i8"),
            ("corners", "<f8", 4),
            ("scores", "<f4"),
            ("candidates", "<u2", (candidates,)),
            ("probabilities", "<f4", (candidates,)),
        ]
    )


def packed(boxes: Boxes) -> tuple[int, bytes]:
    """Return how many likeliest species each of a model's boxes has, and their records."""
    candidates = boxes.candidates.shape[1]
    rows = np.empty(len(boxes), _layout(candidates))
    for column in rows.dtype.names or ():
        rows[column] = getattr(boxes, column)
    return candidates, rows.tobytes()


def unpacked(candidates: int, blob: bytes, image: int, names: tuple[str, ...]) -> Boxes:
    """Return the boxes of such records."""
    rows = np.frombuffer(blob, _layout(candidates))
    return Boxes.detected(
        names, image, **{column: rows[column] for column in rows.dtype.names or ()}
    )
