"""A regular grid of plots, whose cells have the same place and name on every flight."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import shapely

from napari_anthesis.boxes import Array
from napari_anthesis.ecology.plots import MOST_PLOTS, Placed, Plots
from napari_anthesis.errors import AnthesisError
from napari_anthesis.imagery.georeference import Georeference
from napari_anthesis.imagery.length import Length
from napari_anthesis.imagery.mosaic import ImageInfo

_ROUNDING = 1e-6
_CELLS_ACROSS, _FLOWERS_ACROSS = 300, 8


@dataclass(frozen=True)
class Grid:
    """Square cells that cover an image, in rows from the top.

    `place` leads from a cell's column and row to the map, or to pixels.
    """

    image: ImageInfo
    place: Georeference
    shape: tuple[int, int]
    on_map: bool

    @classmethod
    def over(cls, image: ImageInfo, cell: str | float) -> Grid:
        """Lay cells of ``2m`` along the map's axes from its origin, or of ``500px`` on pixels."""
        length = cell_size(cell)
        corners, side, crs = image.corners, length.value, None
        if on_map := length.unit != "px":
            if image.georeference is None or image.pixel_metres() is None:
                raise AnthesisError(
                    f"{image} has no CRS, so cells of {cell} have no size in it. Give one in px."
                )
            crs, metres = image.georeference.square_crs(corners.mean(0))
            corners, side = image.georeference.to_map(corners, crs), side / 100 / metres
        start = np.floor(corners.min(0) / side + _ROUNDING)
        end = np.ceil(corners.max(0) / side - _ROUNDING)
        if not (cells := np.maximum(end - start, 1)).prod() <= MOST_PLOTS:
            raise AnthesisError(
                f"{image} would have {cells.prod():,.0f} cells of {cell}, and the limit is "
                f"{MOST_PLOTS:,}. Choose larger cells."
            )
        top, step = (end[1], -side) if on_map else (start[1], side)
        place = Georeference((side, 0, start[0] * side, 0, step, top * side), crs)
        return cls(image, place, (int(cells[1]), int(cells[0])), on_map)

    def to_pixels(self, cells: Array) -> Array:
        """Turn columns and rows into the image's pixels."""
        xy = self.place.to_map(cells)
        return self.image.from_map(xy, self.place.crs, "The grid") if self.on_map else xy

    def placed(self) -> Placed:
        """Return the cells as plots, each named for the corner with its least coordinates."""
        rows, columns = np.indices(self.shape).reshape(2, -1)
        rings = np.column_stack([columns, rows])[:, None] + [(0, 0), (0, 1), (1, 1), (1, 0)]
        placed = self.place.to_map(rings)
        x, y = "EN" if self.on_map else "xy"
        names = [f"{x}{a:.12g}{y}{b:.12g}" for a, b in placed.min(1).round(4).tolist()]
        sites = np.full(len(names), "", object)
        plots = Plots(
            np.array(names, object), sites, shapely.polygons(placed), self.place.crs, self.on_map
        )
        return Placed(plots, shapely.polygons(self.to_pixels(rings)))


def cell_size(given: str | float) -> Length:
    """Read the side of a cell."""
    return Length.parse(given, "cell size", "2m or 500px")


def usual_cell(image: ImageInfo, flower_px: float) -> str:
    """Return a round size for the cells of a map: some flowers wide, and not too many."""
    metres = image.pixel_metres()
    least = max(_FLOWERS_ACROSS * flower_px, max(image.width, image.height) / _CELLS_ACROSS)
    least *= math.sqrt(metres[2]) if metres else 1
    decade = 10 ** math.floor(math.log10(least))
    side = next(n * decade for n in (1, 2, 5, 10) if n * decade >= least)
    return f"{side:g}m" if metres else f"{max(side, 1):.0f}px"
