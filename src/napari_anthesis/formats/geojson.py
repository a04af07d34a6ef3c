"""Write GeoJSON as RFC 7946 has it. GDAL takes several times as long for a million boxes."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_anthesis.boxes import Array

_PLACE = "[%.10f,%.10f]"
_POINT = f'{{"type":"Point","coordinates":{_PLACE}}}'
_POLYGON = f'{{"type":"Polygon","coordinates":[[{",".join([_PLACE] * 5)}]]}}'


def write_geojson(path: Path, name: str, parts: Iterable[tuple[Array, pd.DataFrame]]) -> None:
    """Write rows, each with one place or a closed ring of five, in longitude and latitude."""
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"type":"FeatureCollection","name":{json.dumps(name)},"features":[')
        for number, (places, rows) in enumerate(part for part in parts if len(part[1])):
            geometry = _POINT if places.shape[1] == 1 else _POLYGON
            feature = f'\n{{"type":"Feature","properties":%s,"geometry":{geometry}}}'
            properties = rows.to_json(orient="records", lines=True, double_precision=9).splitlines()
            cells = zip(properties, *places.reshape(len(rows), -1).T.tolist(), strict=True)
            file.write("," * bool(number) + ",".join([feature % own for own in cells]))
        file.write("\n]}\n")
