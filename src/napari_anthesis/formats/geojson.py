"""Write GeoJSON as RFC 7946 has it. GDAL takes many times as long for a million boxes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from napari_anthesis.boxes import Array
from napari_anthesis.formats.lines import Column, filled, write_lines

_DIGITS = 10


def write_geojson(
    path: Path, name: str, parts: Iterable[tuple[Array, Mapping[str, Column]]]
) -> None:
    """Write rows whose texts are JSON, each with one or four longitudes and latitudes."""
    features = ((_properties(rows), _geometry(places)) for places, rows in parts)
    with path.open("wb") as file:
        file.write(f'{{"type":"FeatureCollection","name":{json.dumps(name)},"features":['.encode())
        write_lines(
            file, '\n{"type":"Feature","properties":{%s},"geometry":%s}', features, between=","
        )
        file.write(b"\n]}\n")


def _properties(rows: Mapping[str, Column]) -> Column:
    return filled(",".join(f'"{name}":%s' for name in rows), *rows.values(), missing="null")


def _geometry(places: Array) -> Column:
    first, *others = (filled("[%s,%s]", *xy) for xy in places.round(_DIGITS).transpose(1, 2, 0))
    if not others:
        return filled('{"type":"Point","coordinates":%s}', first)
    return filled('{"type":"Polygon","coordinates":[[%s,%s,%s,%s,%s]]}', first, *others, first)
