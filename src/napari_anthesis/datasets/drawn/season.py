"""A drawn season: look-alike species that flower at different times."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from PIL import Image

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.datasets.drawn.canvas import colour
from napari_anthesis.datasets.drawn.flowers import MEADOW_KINDS, Kind, petalled
from napari_anthesis.datasets.drawn.geotiff import PIECE, PLACE, encoded, write_geotiff
from napari_anthesis.datasets.drawn.scene import Scene, mixed_scene
from napari_anthesis.datasets.writing import write_labels
from napari_anthesis.formats.annotations import Annotations
from napari_anthesis.formats.map_files import write_layer
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.phenology.curves import DAYS, Curves, day_of
from napari_anthesis.tables.writing import write_table

YEAR = 2024
_PHOTO, _IN_A_PHOTO = 192, 20
_PLOTS = {"NW": 70, "NE": 40, "SW": 30, "SE": 55}
"""The flowers of each species at its peak."""


# Colour group, hue, size, then the ranges of the petals' number and width and the disc's radius.
_TRAITS = {
    "Ficaria verna": (1, 54, 17, (7, 13), (0.35, 0.65), (0.15, 0.3)),
    "Caltha palustris": (1, 50, 21, (5, 7), (0.75, 1.2), (0.22, 0.36)),
    "Buttercup (aggregate)": (1, 53, 15, (5, 7), (0.65, 1.1), (0.14, 0.28)),
    "Bellis perennis": (0, 60, 14, (20, 32), (0.18, 0.3), (0.26, 0.38)),
    "Leucanthemum vulgare": (0, 60, 21, (15, 26), (0.2, 0.32), (0.24, 0.36)),
    "Chamomile (aggregate)": (0, 60, 16, (10, 17), (0.2, 0.34), (0.34, 0.48)),
}
LOOK_ALIKES = {
    name: Kind(
        group,
        partial(petalled, petals=petals, width=width, disc=disc),
        (hue, (0.03, 0.95)[group], 1),
        (colour(48, 0.9, 0.95), colour(58, 0.9, 0.8))[group],
        size,
    )
    for name, (group, hue, size, petals, width, disc) in _TRAITS.items()
} | {"Campanula patula": MEADOW_KINDS[3]}
"""Three yellow cups and three white daisies, whose traits overlap, and one distinct blue star."""


def season_scene(seed: int, side: int, curves: Curves, counts: Array) -> Scene:
    """Draw so many flowers of each species that has a curve. The ground is alike on all dates."""
    species = np.repeat(np.arange(len(curves)), counts)
    return mixed_scene(seed, side, {name: LOOK_ALIKES[name] for name in curves}, species)


def write_photos(folder: Path, curves: Curves, photos: int, seed: int = 0) -> None:
    """Write labelled photos in which each species' dates follow its curve.

    The photos of one date are a group, so that a split shares no date.
    """
    rng = np.random.default_rng(seed)
    densities = np.array([curve / curve.sum() for curve in curves.values()])
    folder.mkdir(parents=True, exist_ok=True)
    images, labels = [], []
    for number, day in enumerate(np.sort(rng.choice(DAYS, photos, p=densities.mean(0))).tolist()):
        date = dt.date(YEAR, 1, 1) + dt.timedelta(day)
        shares = densities[:, day_of(date) - 1]
        counts = rng.multinomial(_IN_A_PHOTO, shares / shares.sum())
        scene = season_scene(10_000 * seed + number, _PHOTO, curves, counts)
        images.append(ImageInfo(f"drawn-{number:03}.png", _PHOTO, _PHOTO, date=date))
        Image.fromarray(scene.pixels).save(folder / images[-1].name, compress_level=1)
        labels.append(scene.boxes.moved(np.array([number], np.int32)))
    drawn = Boxes.join(labels, tuple(curves))
    boxes = Boxes.labelled(drawn.corners, drawn.species, drawn.names, images=drawn.images)
    write_labels(Annotations(tuple(images), boxes), folder, [{"group": i.date} for i in images])


def write_flights(folder: Path, curves: Curves, dates: Sequence[dt.date], seed: int = 1) -> None:
    """Write a mosaic of one site for each date, with flights.csv, plots.gpkg and ground-counts.csv.

    The four plots are the mosaic's quarters, and their counts are the flowers that were drawn.
    """
    rng, rows = np.random.default_rng(seed), []
    flights = pd.DataFrame({"image": [f"flights/drawn-{date}.tif" for date in dates]})
    for image, date in zip(flights["image"], dates, strict=True):
        flowering = np.array([curve[day_of(date) - 1] for curve in curves.values()])
        pieces = []
        for number, (plot, most) in enumerate(_PLOTS.items()):
            counts = rng.poisson(most * flowering)
            pieces.append(
                encoded(season_scene(seed * 10**6 + number, PIECE, curves, counts).pixels)
            )
            rows += [(plot, date, *cells) for cells in zip(curves, counts, strict=True)]
        write_geotiff(folder / image, iter(pieces), 2, 2, date)
    write_table(flights.assign(site="Drawn meadow"), folder / "flights.csv")
    on_ground = pd.DataFrame(rows, columns=["plot", "date", "species", "count"])
    write_table(on_ground, folder / "ground-counts.csv")
    starts = PIECE * np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    plots = shapely.box(*PLACE.to_map(starts).T, *PLACE.to_map(starts + PIECE).T)
    write_layer(
        folder / "plots.gpkg", "plots", pd.DataFrame({"plot": list(_PLOTS)}), plots, PLACE.crs
    )
