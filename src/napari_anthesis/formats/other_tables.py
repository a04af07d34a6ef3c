"""Tables of points, and those of DeepForest and napari."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_anthesis.boxes import Array
from napari_anthesis.errors import AnthesisError
from napari_anthesis.formats.annotations import Annotations, BoxSource, match_images
from napari_anthesis.formats.box_table import COLUMNS, CORNERS, box_tables, from_table, write_rows
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.tables import Table

_AXES = ("axis-0", "axis-1", "axis-2")
_COLUMNS = COLUMNS | dict.fromkeys(("x", "y", "crs", "index", "vertex-index", *_AXES), ())


def read_csv(path: Path, images: Sequence[ImageInfo]) -> Annotations:
    """Read a table of boxes or points. One that names no image is about the only one."""
    table = Table.read(path, _COLUMNS, (CORNERS, ("x", "y"), _AXES[:2]))
    if all(name in table for name in CORNERS):
        return from_table(table, np.stack([table.numbers(name) for name in CORNERS], 1), images)
    if _AXES[0] in table:
        return _read_napari(table, images)
    if any(name in table for name in CORNERS):
        raise AnthesisError(
            f"{path} has only some of the columns {', '.join(CORNERS)}. Add the others."
        )
    xy = np.stack([table.numbers("x"), table.numbers("y")], 1)
    read = from_table(table, np.tile(xy, 2), images)
    crs = np.array(table.text("crs"), object)
    for own, number in enumerate(match_images(read.images, images, path) if any(crs) else ()):
        for name in set(crs[read.boxes.images == own]) - {""} if number >= 0 else ():
            rows = (read.boxes.images == own) & (crs == name)
            xy[rows] = images[number].from_map(xy[rows], name, path)
    return replace(read, boxes=replace(read.boxes, corners=np.tile(xy, 2)))


def _read_napari(table: Table, images: Sequence[ImageInfo]) -> Annotations:
    """Read a saved Points or Shapes layer. A third axis counts the images of a stack."""
    *stack, y, x = (table.numbers(axis) for axis in _AXES if axis in table)
    shapes = table.numbers("index") if "vertex-index" in table else np.arange(len(x))
    vertices = pd.DataFrame({"x": x + 0.5, "y": y + 0.5}).groupby(shapes, sort=False)
    first = np.sort(np.unique(shapes, return_index=True)[1])
    cells = table.cells.iloc[first]
    if stack and "image" not in table:
        numbers: Array = stack[0][first].round().astype(int)
        for row in np.flatnonzero((numbers < 0) | (numbers >= len(images)))[:1]:
            table.refuse(
                cells.index[row],
                f"there is no image number {numbers[row]} among the {len(images)}",
                "Give the images of the stack.",
            )
        frames = ["" if images[n].frame is None else str(images[n].frame) for n in numbers]
        cells = cells.assign(image=[images[n].name for n in numbers], frame=frames)
    return from_table(
        replace(table, cells=cells), np.hstack([vertices.min(), vertices.max()]), images
    )


def write_points(source: BoxSource, path: Path) -> None:
    """Write the centres as ``x`` and ``y`` in pixels."""
    write_rows(
        path,
        (
            rows.drop(columns=[*CORNERS, "crs"], errors="ignore").assign(
                x=boxes.centres[:, 0].round(3), y=boxes.centres[:, 1].round(3)
            )
            for boxes, rows in box_tables(source)
        ),
    )


def write_deepforest(source: BoxSource, path: Path) -> None:
    """Write DeepForest's columns."""
    names = {"image": "image_path", "species": "label"}
    write_rows(
        path,
        (
            rows.drop(columns=["id", "image_species", "x", "y", "crs"], errors="ignore").rename(
                columns=names
            )
            for _, rows in box_tables(source)
        ),
    )


def write_napari(source: BoxSource, path: Path) -> None:
    """Write rectangles, or points if all labels are, as napari's own reader opens them."""
    boxes = source.boxes
    vertices = boxes.vertices[:, : 4 if boxes.sizes.any() else 1]
    each = vertices.shape[1]
    rows = np.arange(len(boxes)).repeat(each)
    axes = [boxes.images[rows]] * (len(source.images) > 1) + list(
        vertices.reshape(-1, 2).round(3).T
    )
    shape = {"shape-type": "rectangle", "vertex-index": np.tile(np.arange(each), len(boxes))}
    columns = {"index": rows, **(shape if each > 1 else {}), **dict(zip(_AXES, axes, strict=False))}
    write_rows(
        path,
        [pd.DataFrame(columns | {"species": np.array(boxes.names, object)[boxes.species[rows]]})],
    )
