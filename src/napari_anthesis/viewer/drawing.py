"""Boxes as what layers hold: rectangles, dots, a density image and colours."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence

import numpy as np

from napari_anthesis.boxes import COLOUR_GROUPS, Array, Boxes
from napari_anthesis.imagery.raster import Window

# An outline of a flower's own colour would vanish against it, so these are near but lighter.
_OF_GROUPS = dict(zip(COLOUR_GROUPS, ("#d8fbff", "#ffb000", "#ff4fa0", "#58a6ff"), strict=True))
_DISTINCT = ("#00e5ff", "#ff4fd8", "#ffb000", "#ffffff", "#9d7bff", "#ff5c40", "#3d8bff", "#fff59d")
_DENSITY_CELLS = 160


def species_colours(names: Sequence[str]) -> Array:
    """Return an RGBA colour for each species, which stands out from leaves."""
    colours = np.ones((len(names), 4))
    for n, name in enumerate(names):
        if code := _OF_GROUPS.get(name) or (n < len(_DISTINCT) and _DISTINCT[n]):
            colours[n, :3] = np.frombuffer(bytes.fromhex(code[1:]), np.uint8) / 255
        else:
            colours[n, :3] = colorsys.hsv_to_rgb(
                (0.5 + n * 0.618 % 1 * 0.65) % 1, 0.4 + n % 3 * 0.3, 1
            )
    return colours


def around(vertices: Array) -> Array:
    """Return the corners of the box around a shape's vertices."""
    edges = np.asarray(vertices, float)[:, :-3:-1] + 0.5
    return np.concatenate([edges.min(0), edges.max(0)])


def features(boxes: Boxes) -> dict[str, Array]:
    """Return what a layer tells of each box under the cursor."""
    return {
        "species": np.array(boxes.names, object)[boxes.species],
        "score": boxes.scores.astype(float).round(3),
        "source": np.where(boxes.by_person, "person", "model").astype(object),
        "id": boxes.ids,
    }


def density(x: Array, y: Array, window: Window) -> tuple[Array, float]:
    """Count the centres in a window by square cells; return the counts and a cell's side."""
    side = max(window.shape) / _DENSITY_CELLS
    rows, columns = (int(np.ceil(length / side)) for length in window.shape)
    row = np.minimum(((y - window.y0) / side).astype(np.int32), rows - 1)
    column = np.minimum(((x - window.x0) / side).astype(np.int32), columns - 1)
    counts = np.bincount(row * columns + column, minlength=rows * columns)
    return counts.reshape(rows, columns).astype(np.float32), side
