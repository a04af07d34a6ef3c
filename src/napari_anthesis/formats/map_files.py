"""Boxes as polygons on the map: GeoJSON and GeoPackage."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import shapely

from napari_anthesis.errors import AnthesisError, explained
from napari_anthesis.formats.annotations import Annotations, BoxSource, match_images
from napari_anthesis.formats.box_table import box_tables, from_table, on_map
from napari_anthesis.imagery.georeference import LONGITUDE_LATITUDE
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.tables import Table

LAYER = "flowers"
_RING = [[0, 1], [0, 3], [2, 3], [2, 1]]


def map_crs(images: Sequence[ImageInfo], *, geojson: bool) -> str | None:
    """Return the CRS to write in, or say why these images cannot go on a map."""
    places = [image.georeference for image in images]
    first = places[0]
    for image, place in zip(images, places, strict=True):
        if place is None or first is None:
            raise AnthesisError(
                f"{image} is not georeferenced, so its boxes have no place on a map. Export them "
                "as .csv or .json."
            )
        if not place.on_earth and (geojson or place.crs != first.crs):
            raise AnthesisError(
                f"{image} has no CRS that leads to longitude and latitude. Assign one in your "
                "GIS, or export as .csv."
            )
    return LONGITUDE_LATITUDE if geojson else first.crs if first else None


def write_map(source: BoxSource, path: Path, earlier: Path, *, geojson: bool) -> None:
    """Write the layer ``flowers``. The other layers of an `earlier` GeoPackage are kept."""
    crs = map_crs(source.images, geojson=geojson)
    if not geojson and earlier.is_file():
        if earlier.with_name(f"{earlier.name}-wal").exists():
            raise AnthesisError(
                f"{earlier} is open in another program. Close it there, or choose another name."
            )
        shutil.copyfile(earlier, path)
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": "10"} if geojson else {}
    record = {key: str(value) for key, value in source.record().items()}
    tables = box_tables(source)
    header = next(tables)
    with explained(
        f"{earlier} could not be written",
        "Free some disk space, or choose another name.",
        (RuntimeError,),
    ):
        for number, (boxes, rows) in enumerate(itertools.chain([next(tables, header)], tables)):
            outlines = shapely.polygons(on_map(source, boxes, boxes.corners[:, _RING], crs))
            pyogrio.raw.write(
                path,
                shapely.to_wkb(outlines),
                [
                    c.fillna(0).to_numpy(np.int64) if name == "frame" else c.to_numpy()
                    for name, c in rows.items()
                ],
                list(rows),
                layer=LAYER,
                driver="GeoJSON" if geojson else "GPKG",
                geometry_type="Polygon",
                crs=crs,
                append=number > 0,
                layer_options=None if number else options,
                layer_metadata=None if geojson or number else record or None,
            )


def read_map(path: Path, images: Sequence[ImageInfo]) -> Annotations:
    """Read shapes in any CRS as the boxes around them, in the pixels of their images."""
    with explained(f"{path} cannot be read as a map file", "Export it from your GIS again."):
        layers = [name for name, kind in pyogrio.list_layers(path.absolute()) if kind]
        if len(layers) > 1 and LAYER not in layers:
            raise AnthesisError(
                f"{path} has the layers {', '.join(layers)}. Name the one with the boxes '{LAYER}'."
            )
        about, _, shapes, fields = pyogrio.raw.read(
            path.absolute(), layer=LAYER if LAYER in layers else layers[0], force_2d=True
        )
        shapes = shapely.from_wkb(shapes)
    cells = pd.DataFrame(
        dict(zip(map(str.lower, about["fields"]), fields, strict=True)), index=range(len(shapes))
    )
    cells = cells.astype(object).fillna("").astype(str).set_axis(cells.index + 1)
    if "image" not in cells:
        if len(images) > 1 and len(cells):
            raise AnthesisError(
                f"{path} does not say which image each box is in. Give one image, or add a column "
                "'image'."
            )
        cells["image"] = images[0].name
    read = from_table(Table(path, cells, ","), np.zeros((len(shapes), 4)))
    corners = np.zeros((len(shapes), 4))
    for own, number in enumerate(match_images(read.images, images, path)):
        if number < 0:
            continue
        if (place := images[number].georeference) is None:
            raise AnthesisError(
                f"{images[number]} is not georeferenced, so the boxes of {path} have no place in "
                "it."
            )
        rows = read.boxes.images == own
        corners[rows] = shapely.bounds(
            shapely.transform(shapes[rows], lambda xy, p=place: p.to_pixels(xy, about["crs"]))
        )
    return replace(read, boxes=replace(read.boxes, corners=corners))
