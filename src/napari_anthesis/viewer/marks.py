"""What the user draws to tell Detect something: a region, or one flower's box."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import shapely
from napari.layers import Image, Shapes

from napari_anthesis.boxes import Array
from napari_anthesis.errors import AnthesisError
from napari_anthesis.viewer.image_layers import plane_to_world, world_to_pixels

if TYPE_CHECKING:
    from napari import Viewer


def add_marks(viewer: Viewer, image: Image, name: str, mode: str) -> Shapes:
    """Add an empty Shapes layer over an image, ready to draw in."""
    layer = viewer.add_shapes(
        name=name,
        ndim=2,
        affine=plane_to_world(image),
        units=image.units[-2:],
        edge_color="cyan",
        face_color="transparent",
        edge_width=2 / viewer.scene.camera.zoom / image.scale[-1],
    )
    layer.mode = mode
    return layer


def outlines(layer: Shapes, image: Image) -> dict[int, Array]:
    """Return a layer's closed shapes by their number, in an image's pixels. It must have some."""
    closed = {}
    for number, (kind, vertices) in enumerate(zip(layer.shape_type, layer.data, strict=True)):
        points = world_to_pixels(image, np.array([layer.data_to_world(v) for v in vertices]))
        if kind == "ellipse":
            turn = np.linspace(0, 2 * np.pi, 180, endpoint=False)
            axes = np.array([points[1] - points[0], points[3] - points[0]]) / 2
            points = points.mean(0) + np.column_stack([np.cos(turn), np.sin(turn)]) @ axes
        if kind not in ("line", "path") and len(points) > 2:
            closed[number] = points
    if not closed:
        raise AnthesisError(
            f"Nothing is drawn in the layer '{layer.name}'. Draw a rectangle or a polygon there."
        )
    return closed


def drawn_region(layer: Shapes, image: Image) -> shapely.Geometry:
    """Return all that a layer's shapes enclose, in an image's pixels."""
    shapes = map(shapely.Polygon, outlines(layer, image).values())
    return shapely.union_all(shapely.make_valid(list(shapes)))


def drawn_size(layer: Shapes, image: Image) -> float:
    """Return the longer side of the last shape in an image's pixels, or 0."""
    with suppress(AnthesisError):
        return float(np.ptp(outlines(layer, image).popitem()[1], axis=0).max())
    return 0
