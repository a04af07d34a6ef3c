"""The box table, as CSV and as the attributes of map files."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_anthesis.boxes import Array, Boxes, index_species
from napari_anthesis.errors import AnthesisError
from napari_anthesis.formats.annotations import Annotations, BoxSource, named_boxes
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.tables import Table, defused

CORNERS = ("xmin", "ymin", "xmax", "ymax")
COLUMNS: dict[str, tuple[str, ...]] = {
    "image": ("image_path", "image_name", "filename", "file"),
    **dict.fromkeys(CORNERS, ()),
    "species": ("label", "class", "category"),
    "score": ("confidence",),
    "image_species": ("image_spec",),
    **dict.fromkeys(("id", "source", "frame"), ()),
}


def box_tables(source: BoxSource) -> Iterator[tuple[Boxes, pd.DataFrame]]:
    """Yield each batch of boxes with its rows. The first is empty, for the header."""
    images = source.images
    species = np.array(source.species, object)
    names = np.array([image.name for image in images], object)
    frames = pd.array([image.frame for image in images], "Int64")
    crs = np.array([i.georeference.crs_name if i.georeference else "" for i in images], object)
    for boxes in itertools.chain([Boxes.labelled()], source.batches()):
        columns = {
            "image": names[boxes.images],
            **dict(zip(CORNERS, boxes.corners.round(3).T, strict=True)),
            "species": species[boxes.species],
            # Rounded up, so that the table filtered at the threshold loses no row.
            "score": np.ceil(boxes.scores.astype(float) * 1e4 - 1e-3) / 1e4,
            "id": boxes.ids,
            "source": np.array(["model", "person"], object)[boxes.by_person.astype(int)],
            "image_species": species[boxes.image_species],
        }
        if not frames.isna().all():
            columns["frame"] = frames[boxes.images]
        if any(image.georeference for image in images):
            x, y = on_map(source, boxes, boxes.centres).round(9).T
            columns |= {"x": x, "y": y, "crs": crs[boxes.images]}
        # Left to itself, pandas would check every name to give its column a type of text.
        kinds = {name: pd.Series(own, dtype=own.dtype) for name, own in columns.items()}
        yield boxes, pd.DataFrame(kinds, copy=False)


def on_map(source: BoxSource, boxes: Boxes, pixels: Array, crs: str | None = None) -> Array:
    """Place pixel coordinates, one row for each box, by the georeference of its image."""
    placed = np.full(pixels.shape, np.nan)
    for number in np.unique(boxes.images):
        if place := source.images[number].georeference:
            placed[boxes.images == number] = place.to_map(pixels[boxes.images == number], crs)
    return placed


def write_csv(source: BoxSource, path: Path) -> None:
    """Write a box table."""
    write_rows(path, (rows for _, rows in box_tables(source)))


def write_rows(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """Write the parts of a table as one CSV file."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, rows in enumerate(parts):
            writer.writerows([list(rows)] * (number == 0))
            columns = (c.to_numpy(object, na_value=None).tolist() for _, c in defused(rows).items())
            writer.writerows(zip(*columns, strict=True))


def table_images(table: Table) -> tuple[tuple[ImageInfo, ...], Array]:
    """Return the images that a table names, and each row's number among them."""
    names = table.text("image")
    if "" in names:
        table.refuse(
            table.cells.index[names.index("")], "the image is not named", "Name it in every row."
        )
    frames = [None if np.isnan(f) else int(f) for f in table.numbers("frame", blanks=True).tolist()]
    seen: dict[tuple[str, int | None], int] = {}
    index = np.array(
        [seen.setdefault(key, len(seen)) for key in zip(names, frames, strict=True)], np.int32
    )
    return tuple(ImageInfo(name, frame=frame) for name, frame in seen), index


def from_table(table: Table, corners: Array, images: Sequence[ImageInfo]) -> Annotations:
    """Put corners together with the other columns. Without `image`, they are in the only one."""
    if "image" not in table and len(corners):
        if len(images) != 1:
            raise AnthesisError(
                f"{table.path} does not say which image each label is in. Give the one image with "
                "--image, or add a column 'image'."
            )
        table = replace(table, cells=table.cells.assign(image=images[0].name))
    named, index = table_images(table)
    species = table.text("species")
    boxes = named_boxes(corners, species, index, table.numbers("score", blanks=True))
    own = [a or b for a, b in zip(table.text("image_species"), species, strict=True)]
    all_names, candidates = index_species(own, boxes.names)
    made = np.array([s.casefold() for s in table.text("source")], object)
    ids = pd.to_numeric(pd.Series(table.text("id"), dtype=object), errors="coerce")
    boxes = replace(
        boxes,
        names=all_names,
        candidates=candidates[:, None],
        by_person=np.where(made == "", boxes.by_person, made == "person"),
        ids=ids.to_numpy(np.int64) if ids.notna().all() and ids.is_unique else boxes.ids,
    )
    return Annotations(
        named,
        boxes,
        lists_images=False,
        points=True,
    )
