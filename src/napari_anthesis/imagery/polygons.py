"""Polygons from a map file."""

from __future__ import annotations

from typing import NamedTuple

import shapely

from napari_anthesis.boxes import Array
from napari_anthesis.errors import AnthesisError, explained
from napari_anthesis.files import PathLike, existing


class Features(NamedTuple):
    """Shapely geometries, their CRS, and each field's values."""

    shapes: Array
    crs: str | None
    fields: dict[str, Array]


def read_polygons(source: PathLike, layer: str) -> Features:
    """Read a file's only layer of polygons, or of several the one with this name."""
    import pyogrio

    mend = "Give a GeoPackage, GeoJSON or shapefile of polygons."
    with explained(f"{source} cannot be read", mend):
        path = existing(source).absolute()
        kinds = {name: kind for name, kind in pyogrio.list_layers(path) if kind}
        layers = (
            [name for name in kinds if name.casefold() == layer]
            or [name for name, kind in kinds.items() if "Point" not in kind and "Line" not in kind]
            or list(kinds)
        )
        if len(layers) > 1:
            raise AnthesisError(
                f"{source} has the layers {', '.join(layers)}. Name the right one '{layer}', or "
                "save it alone."
            )
        if not layers:
            raise ValueError("it has no shapes")
        about, _, shapes, values = pyogrio.raw.read(path, layer=layers[0], force_2d=True)
        fields = dict(zip(about["fields"], values, strict=True))
        return Features(shapely.from_wkb(shapes), about["crs"], fields)


def enclosed(shapes: Array) -> Array:
    """Mend outlines that cross themselves, and keep only what has an area."""
    odd = ~(shapely.is_valid(shapes) & (shapely.get_type_id(shapes) == 3))
    mended = shapes.copy()
    mended[odd] = shapely.buffer(shapely.make_valid(shapes[odd]), 0)
    return mended
