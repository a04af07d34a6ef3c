"""Boxes as polygons on the map: GeoJSON, GeoPackage and shapefiles."""

from __future__ import annotations

import functools
import itertools
import shutil
import struct
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import shapely

from napari_anthesis.boxes import Array
from napari_anthesis.errors import AnthesisError, explained
from napari_anthesis.files import written_whole
from napari_anthesis.formats.annotations import Annotations, BoxSource, match_images
from napari_anthesis.formats.box_table import COLUMNS, box_tables, from_table, on_map
from napari_anthesis.formats.geojson import write_geojson
from napari_anthesis.imagery.georeference import LONGITUDE_LATITUDE
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.tables import Table

LAYER = "flowers"
_PACKAGE = {"VERSION": "1.3"}
"""The GDAL of many a QGIS warns of any newer version."""
_SHORT = 10
_RING = [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]


def map_crs(images: Sequence[ImageInfo], *, geojson: bool) -> str | None:
    """Return the CRS to write in, or say why these images cannot go on a map."""
    places = [image.georeference for image in images]
    first = places[0] if places else None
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


def write_map(source: BoxSource, path: Path, earlier: Path) -> None:
    """Write the layer ``flowers``. The other layers of an `earlier` GeoPackage are kept."""
    suffix = path.suffix.lower()
    package, crs = suffix == ".gpkg", map_crs(source.images, geojson=suffix == ".geojson")
    points = (
        isinstance(source, Annotations) and len(source.boxes) > 0 and not source.boxes.sizes.any()
    )
    tables = box_tables(source)
    header = next(tables)
    parts = (
        (_outlines(on_map(source, boxes, boxes.corners[:, _RING[: 1 if points else 5]], crs)), rows)
        for boxes, rows in itertools.chain([next(tables, header)], tables)
    )
    if suffix == ".geojson":
        return write_geojson(path, LAYER, parts)
    if package:
        _keep_layers(earlier, path)
    record = {key: str(value) for key, value in source.record().items()}
    with _writing(earlier):
        for number, (places, rows) in enumerate(parts):
            pyogrio.raw.write(
                path,
                _as_wkb(places),
                [_field(column, narrow=not package) for _, column in rows.items()],
                [name[: None if package else _SHORT] for name in rows],
                layer=LAYER if package else None,
                geometry_type="Point" if points else "Polygon",
                crs=crs,
                append=number > 0,
                dataset_options=_PACKAGE if package else None,
                layer_metadata=(record or None) if package and not number else None,
            )
    return None


def _outlines(places: Array) -> Array:
    """Make rings run anticlockwise on the map, whichever way up their image is."""
    if places.shape[1] > 1:
        (ax, ay), (bx, by) = (places[:, 1] - places[:, 0]).T, (places[:, 2] - places[:, 1]).T
        places[ax * by < ay * bx] = places[ax * by < ay * bx, ::-1]
    return places


def _as_wkb(places: Array) -> Array:
    """Pack points or rings straight from their numbers, in a tenth of shapely's time."""
    head = struct.pack("<BI", 1, 1) if places.shape[1] == 1 else struct.pack("<BIII", 1, 3, 1, 5)
    rows = np.empty(len(places), [("head", f"V{len(head)}"), ("xy", "<f8", places.shape[1:])])
    rows["head"], rows["xy"] = head, places
    return rows.view(f"V{rows.itemsize}").astype(object)


def _field(column: pd.Series, *, narrow: bool = False) -> Array:
    """Return a column as GDAL takes it. A shapefile's text is 80 wide unless it is `narrow`."""
    if column.dtype.kind in "iu":
        return np.asarray(column.fillna(0).to_numpy(np.int64))
    if column.dtype.kind == "f":
        return np.asarray(column.to_numpy(float))
    texts = column.to_numpy(object)
    widest = max((len(text.encode()) for text in set(texts)), default=1) if narrow else 0
    return np.asarray(texts.astype(f"U{widest}") if widest else texts)


def write_layer(
    path: Path, layer: str, table: pd.DataFrame, shapes: Array, crs: str | None
) -> None:
    """Write a table with a shape for each row into a GeoPackage, whose other layers are kept."""
    kinds = set(shapely.get_type_id(shapes).tolist()) - {-1}
    kind = {frozenset({0}): "Point", frozenset({3}): "Polygon"}.get(
        frozenset(kinds), "Unknown" if 0 in kinds else "MultiPolygon"
    )
    with written_whole(path) as draft, _writing(path), warnings.catch_warnings(action="ignore"):
        _keep_layers(path, draft)
        pyogrio.raw.write(
            draft,
            shapely.to_wkb(shapes),
            [_field(column) for _, column in table.items()],
            list(table),
            list(table.isna().to_numpy().T),
            layer=layer,
            driver="GPKG",
            geometry_type=kind,
            promote_to_multi=kind == "MultiPolygon",
            crs=crs,
            dataset_options=_PACKAGE,
        )


def _keep_layers(earlier: Path, draft: Path) -> None:
    if earlier.with_name(f"{earlier.name}-wal").exists():
        raise AnthesisError(
            f"{earlier} is open in another program. Close it there, or choose another name."
        )
    if earlier.is_file():
        shutil.copyfile(earlier, draft)


def _writing(path: Path) -> AbstractContextManager[None]:
    mend = "Free some disk space, or choose another name."
    return explained(f"{path} could not be written", mend, (RuntimeError,))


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
    known = {spelling: name for name, others in COLUMNS.items() for spelling in (*others, name)}
    columns = dict(zip(map(str.lower, about["fields"]), fields, strict=True))
    cells = pd.DataFrame(
        {known[c]: columns[c] for c in known if c in columns}, index=range(1, len(shapes) + 1)
    )
    table = Table(path, cells.astype(object).fillna("").astype(str))
    for row in np.flatnonzero(shapely.is_missing(shapes) | shapely.is_empty(shapes))[:1]:
        raise AnthesisError(f"{path}, feature {row + 1} has no shape. Draw or remove it.")
    # Each point of a multipoint is a flower, while the parts of a multipolygon are one.
    several = shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOINT
    points, owners = shapely.get_parts(np.where(several, shapes, None), return_index=True)
    rows, shapes = np.append(np.flatnonzero(~several), owners), np.append(shapes[~several], points)
    corners = np.zeros((len(shapes), 4))
    read = from_table(replace(table, cells=table.cells.iloc[rows]), corners, images)
    for own, number in enumerate(match_images(read.images, images, path)):
        if number >= 0:
            place = functools.partial(images[number].from_map, crs=about["crs"], source=path)
            corners[read.boxes.images == own] = shapely.bounds(
                shapely.transform(shapes[read.boxes.images == own], place)
            )
    return replace(read, boxes=replace(read.boxes, corners=corners))
