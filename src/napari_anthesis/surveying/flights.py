"""The table of flights: their images, sites and dates."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from napari_anthesis.ecology.count_table import SPELLINGS, as_table, spelt_alike
from napari_anthesis.errors import AnthesisError, listed, warn
from napari_anthesis.files import PathLike, distinct_names
from napari_anthesis.formats import box_table
from napari_anthesis.imagery.georeference import LONGITUDE_LATITUDE
from napari_anthesis.imagery.mosaic import ImageInfo

MOST_FLIGHTS = 10_000

_COLUMNS = {
    "image": (*box_table.COLUMNS["image"], "mosaic", "orthomosaic", "path"),
    "site": SPELLINGS["site"],
    "date": SPELLINGS["date"],
    "survey": (),
}


@dataclass(frozen=True)
class Flight:
    """A mosaic or a folder of photos.

    Attributes
    ----------
    name : str
        As much of its path as tells it from the others.
    survey, key
        The survey file that has its corrections, and its run there.
    problem : str or None
        Why it has no counts.
    """

    name: str
    image: Path
    site: str = ""
    date: dt.date | None = None
    survey: Path | None = None
    key: str | None = None
    problem: str | None = None


def read_flights(source: PathLike | pd.DataFrame) -> list[Flight]:
    """Read ``image`` and any ``site``, ``date`` and ``survey``. Paths start at the table."""
    table = as_table(source, _COLUMNS, [("image",)])
    if not 0 < len(table.cells) <= MOST_FLIGHTS:
        raise AnthesisError(
            f"{table.path} lists {len(table.cells):,} flights. Give 1 to {MOST_FLIGHTS:,}."
        )

    def place(text: str) -> Path:
        return (table.path.parent / Path(text.strip('"').replace("\\", "/")).expanduser()).resolve()

    lines, images, sites = table.cells.index, table.text("image"), spelt_alike(table.text("site"))
    paths: dict[Path, int] = {}
    for line, image, site in zip(lines, images, sites, strict=True):
        if not image or (any(sites) and not site):
            table.refuse(
                line, f"the {'site' if image else 'image'} is blank", "Name it in every row."
            )
        if (first := paths.setdefault(place(image), line)) != line:
            table.refuse(line, f"{image} is in line {first} too", "List each image once.")
    surveys = [place(text) if text else None for text in table.text("survey")]
    return list(
        map(Flight, distinct_names(list(paths)), paths, sites, table.dates("date"), surveys)
    )


def with_sites(flights: Sequence[Flight], images: Sequence[ImageInfo | None]) -> list[Flight]:
    """Where no site is named, keep mosaics that share no ground from making one season."""
    placed = {
        number: shapely.Polygon(place.to_map(image.corners, LONGITUDE_LATITUDE))
        for number, image in enumerate(images)
        if image and (place := image.georeference) and place.on_earth
    }
    if any(flight.site for flight in flights) or not placed:
        return list(flights)
    from scipy.sparse import coo_array, csgraph

    outlines = shapely.make_valid(np.array(list(placed.values())))
    pairs = shapely.STRtree(outlines).query(outlines, "intersects")
    count, groups = csgraph.connected_components(coo_array((np.ones(pairs.shape[1]), tuple(pairs))))
    if count == 1:
        return list(flights)
    sites = {number: f"site {group + 1}" for number, group in zip(placed, groups, strict=True)}
    firsts = [f"{site} ({flights[n].name})" for site, n in {s: n for n, s in sites.items()}.items()]
    warn(
        f"The mosaics show {count} places, which are taken as {listed(firsts)}. Name them in a "
        "column 'site'."
    )
    return [replace(flight, site=sites.get(n, "")) for n, flight in enumerate(flights)]
