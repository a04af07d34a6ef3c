"""The draw of an audit, as the survey keeps it. It is made once, so it cannot be made to suit."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.imagery.raster import Window

if TYPE_CHECKING:
    from napari_anthesis.store.run import Run

_LAYOUT = np.dtype([("strata", "u1"), ("turns", "<i4")])


@dataclass(frozen=True, eq=False)
class Draw:
    """An image's square cells, row by row.

    Attributes
    ----------
    batch : int
        The same for images that were drawn from together.
    side : int
        In pixels.
    strata, turns : array
        Each cell's stratum, and its place in the batch's order; -1 where no ground was seen.
    """

    image: ImageInfo
    batch: int
    side: int
    strata: Array
    turns: Array

    @property
    def across(self) -> int:
        """The cells in a row."""
        return -(-self.image.width // self.side)

    def cells_at(self, xy: Array) -> Array:
        """Return the cell of each point."""
        last = (self.image.width - 1, self.image.height - 1)
        return np.asarray((xy.clip(0, last) // self.side).astype(np.int64) @ (1, self.across))

    def corners(self, cells: Array) -> Array:
        """Return the corners of some cells."""
        starts = np.column_stack(np.divmod(cells, self.across)[::-1]) * self.side
        ends = np.minimum(starts + self.side, (self.image.width, self.image.height))
        return np.hstack([starts, ends])

    def window(self, cell: int) -> Window:
        """Return the pixels of one cell."""
        return Window(*self.corners(np.array([cell]))[0].tolist())


def _keys(run: Run) -> list[tuple[str, str]]:
    regions = (ground.region or "" for ground in run.searched)
    return list(zip(run.survey.subjects(run.sources), regions, strict=True))


def read_draws(run: Run) -> dict[int, Draw]:
    """Return the draws for the ground that a run searched, by the number of their image."""
    with run.survey.database.transaction() as db:
        rows = {row[:2]: row[2:] for row in db.execute("SELECT * FROM audits")}
    draws = {}
    for number, key in enumerate(_keys(run) if rows else ()):
        if key in rows:
            batch, side, content = rows[key]
            cells = np.frombuffer(zlib.decompress(content), _LAYOUT)
            draws[number] = Draw(run.sources[number], batch, side, cells["strata"], cells["turns"])
    return draws


def keep_draws(run: Run, draws: Mapping[int, Draw], *, replacing: bool = False) -> None:
    """Save draws. An image that has one keeps it, unless it is `replacing`."""
    keys, rows = _keys(run), []
    for number, draw in draws.items():
        cells = np.rec.fromarrays([draw.strata, draw.turns], _LAYOUT)
        rows.append((*keys[number], draw.batch, draw.side, zlib.compress(cells.tobytes())))
    with run.survey.database.transaction() as db:
        verb = "REPLACE" if replacing else "IGNORE"
        db.executemany(f"INSERT OR {verb} INTO audits VALUES (?, ?, ?, ?, ?)", rows)
