"""Boxes as polygons on the map: GeoJSON, GeoPackage and shapefiles."""

from __future__ import annotations

import functools
import itertools
import shutil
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
from napari_anthesis.imagery.georeference import LONGITUDE_LATITUDE
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.tables import Table

LAYER = "flowers"
_DRIVERS = {".geojson": "GeoJSON", ".gpkg": "GPKG", ".shp": "ESRI Shapefile"}
_PACKAGE = {"VERSION": "1.3"}
"""The GDAL of many a QGIS warns of any newer version."""
_SHORT = 10
_RING = [[0, 1], [0, 3], [2, 3], [2, 1]]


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
    driver = _DRIVERS[path.suffix.lower()]
    geojson, package = driver == "GeoJSON", driver == "GPKG"
    crs = map_crs(source.images, geojson=geojson)
    points = (
        isinstance(source, Annotations) and len(source.boxes) > 0 and not source.boxes.sizes.any()
    )
    if package:
        _keep_layers(earlier, path)
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": "10"} if geojson else {}
    record = {key: str(value) for key, value in source.record().items()}
    tables = box_tables(source)
    header = next(tables)
    with _writing(earlier):
        for number, (boxes, rows) in enumerate(itertools.chain([next(tables, header)], tables)):
            rings = on_map(source, boxes, boxes.corners[:, _RING], crs)
            outlines = shapely.points(rings[:, 0]) if points else shapely.polygons(rings)
            pyogrio.raw.write(
                path,
                shapely.to_wkb(outlines),
                [
                    c.fillna(0).to_numpy(np.int64) if name == "frame" else c.to_numpy()
                    for name, c in rows.items()
                ],
                [name[: None if geojson or package else _SHORT] for name in rows],
                layer=LAYER if geojson or package else None,
                driver=driver,
                geometry_type="Point" if points else "Polygon",
                crs=crs,
                append=number > 0,
                dataset_options=_PACKAGE if package else None,
                layer_options=None if number else options,
                layer_metadata=(record or None) if package and not number else None,
            )


def write_layer(
    path: Path, layer: str, table: pd.DataFrame, shapes: Array, crs: str | None
) -> None:
    """Write a table with a shape for each row into a GeoPackage, whose other layers are kept."""
    kinds = set(shapely.get_type_id(shapes).tolist()) - {-1}
    kind = {frozenset({0}): "Point", frozenset({3}): "Polygon"}.get(
        frozenset(kinds), "Unknown" if 0 in kinds else "MultiPolygon"
    )
    columns = [
        column.fillna(0).to_numpy(np.int64)
        if column.dtype == "Int64"
        else column.to_numpy(float if column.dtype.kind == "f" else object, na_value=np.nan)
        for _, column in table.items()
    ]
    with written_whole(path) as draft, _writing(path), warnings.catch_warnings(action="ignore"):
        _keep_layers(path, draft)
        pyogrio.raw.write(
            draft,
            shapely.to_wkb(shapes),
            columns,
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
