"""Counts for each image and species, with the area that was seen."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_anthesis.boxes import UNNAMED, Array, Boxes
from napari_anthesis.dates import Date
from napari_anthesis.errors import AnthesisError
from napari_anthesis.files import PathLike, existing, written_whole
from napari_anthesis.formats.box_files import read_box_file
from napari_anthesis.imagery.mosaic import ImageInfo, Mosaic
from napari_anthesis.imagery.opening import open_images
from napari_anthesis.imagery.region import ground_in
from napari_anthesis.phenology.curves import Curves
from napari_anthesis.progress import Meter, Progress, silent
from napari_anthesis.store.database import SUFFIX
from napari_anthesis.store.reading import NO_MODEL, Reading
from napari_anthesis.store.run import Run, Searched
from napari_anthesis.store.survey import open_run
from napari_anthesis.tables import defused

_SCAN = 2048


class CountTable(pd.DataFrame):  # type: ignore[misc]
    """A pandas table whose `to_csv` writes a whole file or none, that is safe in a spreadsheet."""

    @property
    def _constructor(self) -> type[CountTable]:
        return CountTable

    def to_csv(self, path_or_buf: Any = None, **options: Any) -> Any:
        """Write CSV as pandas does, without the row numbers."""
        table = pd.DataFrame(defused(self))
        options = {"index": self.index.names != [None], "lineterminator": "\n"} | options
        if not isinstance(path_or_buf, str | os.PathLike) or options.get("mode", "w") != "w":
            return table.to_csv(path_or_buf, **options)
        with written_whole(Path(path_or_buf).expanduser()) as draft:
            return table.to_csv(draft, **options)


def count(
    flowers: Run | PathLike,
    *,
    image: Any = None,
    threshold: float | None = None,
    date: Date | None = None,
    phenology: PathLike | Curves | None = None,
    progress: Progress = silent,
) -> CountTable:
    """Count the accepted flowers of each species in each image.

    Images are never added up, since photos may overlap. Searched ground without
    flowers counts 0; an image in which no ground was seen has no count.

    Parameters
    ----------
    flowers : Run or path
        A run, a survey file or a box file.
    image : path, folder, Mosaic or list, optional
        For a box file: the images, all of which are taken as searched.
    threshold, date, phenology : optional
        Other values than the run's own.
    progress : callable, optional
    """
    if not isinstance(flowers, Run | str | os.PathLike):
        raise AnthesisError(
            f"count needs a run, a survey file or a box file, not a {type(flowers).__name__}."
        )
    if not isinstance(flowers, Run) and (path := existing(flowers)).suffix.lower() != SUFFIX:
        if phenology is not None:
            raise AnthesisError(
                f"{path} has no species probabilities for the curves to weigh. Count the survey "
                "file."
            )
        return _count_file(path, image, Reading(0).changed(threshold, date), progress)
    if image is not None:
        raise AnthesisError("A run knows which images it searched. Leave out --image.")
    run = (flowers if isinstance(flowers, Run) else open_run(flowers)).at(
        threshold, date=date, phenology=phenology
    )
    run = run.now()
    if run.method.model == NO_MODEL:
        raise AnthesisError(
            "No model has searched these images, so the labels may cover only a part of them. "
            "Detect first or, if the labels are complete, export them and count that file."
        )
    counts = tally(run.batches(), len(run.images), len(run.species))
    return _table(run.images, run.searched, run.species, counts, run.method.model, run.threshold)


def tally(batches: Iterable[Boxes], images: int, species: int) -> Array:
    """Return how many boxes there are in each image of each species."""
    total = np.zeros(images * species, np.int64)
    for boxes in batches:
        total += np.bincount(
            boxes.images.astype(np.int64) * species + boxes.species, minlength=len(total)
        )
    return total.reshape(images, species)


def _count_file(path: Path, image: Any, reading: Reading, progress: Progress) -> CountTable:
    if image is None:
        raise AnthesisError(
            f"{path} does not say what ground was searched. Give its images with --image, or "
            "count the survey file."
        )
    mosaics = open_images(image)
    images = tuple(mosaic.info for mosaic in mosaics)
    labels, covered = read_box_file(path, images).placed_on(images, path)
    boxes = labels.boxes[labels.boxes.reaching(reading.threshold)]
    sizes = np.array([(i.width, i.height) for i in images])[boxes.images]
    outside = ~((boxes.corners[:, 2:] >= 0) & (boxes.corners[:, :2] <= sizes)).all(1)
    if outside.any():
        where = images[boxes.images[outside][0]]
        raise AnthesisError(
            f"{outside.sum()} boxes of {path} lie outside their image, the first in {where}. Give "
            "the image that they were made on, at its full size."
        )
    meter = Meter(progress, "Measuring the ground", sum(m.bounds.area for m in mosaics))
    searched = [
        _measured(m, meter) if seen else Searched((0, 0))
        for m, seen in zip(mosaics, covered, strict=True)
    ]
    species = labels.species or (UNNAMED,)
    counts = tally([boxes], len(images), len(species))
    return _table(reading.dated(images), searched, species, counts, None, reading.threshold or None)


def _measured(mosaic: Mosaic, meter: Meter) -> Searched:
    pixels, areas = 0.0, []
    height = max(64, _SCAN**2 // max(_SCAN, mosaic.levels[0].block[1]))
    for window in mosaic.bounds.pieces(height, _SCAN):
        seen = ground_in(window, mosaic.read(window, [0]).valid if mosaic.masked else None, None)
        pixels += seen
        areas.append(mosaic.info.area_m2(window, seen))
        meter.advance(window.area)
    return Searched((0, 0), None, pixels, None if None in areas else sum(filter(None, areas)))


def _table(
    images: Sequence[ImageInfo],
    searched: Sequence[Searched],
    species: Sequence[str],
    counts: Array,
    model: str | None,
    threshold: float | None,
) -> CountTable:
    stacks = any(image.frame is not None for image in images)
    rows = [
        {
            "site": None,
            "image": image.name,
            "plot": None if ground.region is None else "region",
            "date": image.date and image.date.isoformat(),
            "species": name,
            "count": number if ground.pixels or number else None,
            "area_m2": float(f"{ground.area_m2:.7g}") if ground.area_m2 else np.nan,
            "per_m2": float(f"{number / ground.area_m2:.6g}") if ground.area_m2 else np.nan,
            **dict.fromkeys(("estimate", "low", "high"), np.nan),
            "method": None,
            "model": model,
            "threshold": threshold,
            **({"frame": image.frame} if stacks else {}),
        }
        for image, ground, numbers in zip(images, searched, counts.tolist(), strict=True)
        for name, number in zip(species, numbers, strict=True)
    ]
    table: CountTable = CountTable(rows).astype(
        {"count": "Int64"} | ({"frame": "Int64"} if stacks else {})
    )
    return table
