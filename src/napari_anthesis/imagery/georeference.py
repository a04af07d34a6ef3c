"""From pixels to the map, and to true metres."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_anthesis.boxes import Array

if TYPE_CHECKING:
    import pyproj

LONGITUDE_LATITUDE = "EPSG:4326"
_BASELINE = 64.0


@functools.lru_cache(maxsize=32)
def _flat_crs(crs: str) -> pyproj.CRS:
    import pyproj

    full = pyproj.CRS(crs)
    return full.sub_crs_list[0] if full.is_compound else full


@functools.lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    import pyproj

    return pyproj.Transformer.from_crs(_flat_crs(source), _flat_crs(target), always_xy=True)


@functools.lru_cache(maxsize=32)
def _crs_name(crs: str) -> str:
    code = _flat_crs(crs).to_authority()
    return ":".join(code) if code else crs


def reprojected(xy: Array, source: str | None, target: str | None) -> Array:
    """Turn (..., 2) coordinates from one CRS to another; None is the same as the other."""
    if source is None or target is None or source == target:
        return xy
    return np.stack(_transformer(source, target).transform(xy[..., 0], xy[..., 1]), -1)


@dataclass(frozen=True)
class Georeference:
    """An affine transform ``a, b, c, d, e, f`` of pixel edges, and its CRS if known."""

    transform: tuple[float, ...]
    crs: str | None

    @property
    def crs_name(self) -> str:
        """The CRS as a code such as ``EPSG:32631``, or in full where it has none."""
        return _crs_name(self.crs) if self.crs else ""

    @property
    def on_earth(self) -> bool:
        """Whether the CRS leads to longitude and latitude; a local grid does not."""
        return self.crs is not None and _flat_crs(self.crs).geodetic_crs is not None

    def to_map(self, xy: Array, crs: str | None = None) -> Array:
        """Turn (..., 2) pixel coordinates into the image's CRS, or another."""
        matrix = np.reshape(self.transform, (2, 3))
        return reprojected(xy @ matrix[:, :2].T + matrix[:, 2], self.crs, crs)

    def to_pixels(self, xy: Array, crs: str | None = None) -> Array:
        """Turn (..., 2) coordinates in the image's CRS, or another, into pixels."""
        matrix = np.reshape(self.transform, (2, 3))
        return np.asarray(
            (reprojected(xy, crs, self.crs) - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T
        )

    def square_crs(self, xy: Array) -> tuple[str | None, float]:
        """Return a CRS for a square grid around a pixel, and the metres in its unit.

        It is the image's own if that is in true metres there, or a local one; otherwise UTM.
        """
        assert self.crs is not None
        own = _flat_crs(self.crs)
        unit = float(own.axis_info[0].unit_conversion_factor)
        if not self.on_earth:
            return self.crs, unit
        sides = np.hypot(*np.reshape(self.transform, (2, 3))[:, :2])
        true = (self.pixel_metres(*xy) or (0, 0))[:2]
        if own.is_projected and unit == 1 and np.allclose(sides, true, 0.005, 0):
            return self.crs, 1
        longitude, latitude = self.to_map(xy, LONGITUDE_LATITUDE)
        return f"EPSG:{(32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60}", 1

    def pixel_metres(self, x: float, y: float) -> tuple[float, float, float] | None:
        """Return a pixel's true width, height and area there, or None without a CRS."""
        if self.crs is None:
            return None
        ends = np.array([[x, y], [x + _BASELINE, y], [x, y + _BASELINE]])
        if self.on_earth:
            import pyproj

            start, *others = self.to_map(ends, LONGITUDE_LATITUDE)
            lines = [pyproj.Geod(ellps="WGS84").inv(*start, *end) for end in others]
            sides = np.array([length * np.exp(1j * np.radians(way)) for way, _, length in lines])
        else:
            on_map = self.to_map(ends) @ np.array([1, 1j])
            sides = (on_map[1:] - on_map[0]) * _flat_crs(self.crs).axis_info[
                0
            ].unit_conversion_factor
        across, down = sides / _BASELINE
        area = abs((across.conjugate() * down).imag)
        return (float(abs(across)), float(abs(down)), float(area)) if area > 0 else None
