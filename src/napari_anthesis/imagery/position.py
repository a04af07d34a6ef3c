"""Where a photo's camera was, and what ground it saw."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from napari_anthesis.boxes import Array

_GPS, _TAG = ExifTags.GPS, ExifTags.Base
_MOST_TILT = 10
_FILM_DIAGONAL = math.hypot(36, 24)
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}


class Camera(NamedTuple):
    """What a JPEG's tags say; None where they do not.

    Attributes
    ----------
    place : tuple of float
        Longitude and latitude.
    height : float
        A drone's metres above where it took off.
    pitch, yaw : float
        Degrees above the horizon, and clockwise from north.
    view : tuple of float
        The upright photo's width and height on the ground, from 1 m above it.
    """

    place: tuple[float, float] | None = None
    height: float | None = None
    pitch: float | None = None
    yaw: float | None = None
    view: tuple[float, float] | None = None

    def footprint(self, height: float | None = None) -> Array | None:
        """Return the metres across and down of level ground, if the camera looked straight at it.

        Someone who gives the height vouches for that, unless the tags say otherwise.
        """
        pitch = -90 if height and self.pitch is None else self.pitch
        height = height or self.height
        if not (height and self.view) or pitch is None or abs(pitch + 90) > _MOST_TILT:
            return None
        return np.multiply(height, self.view)

    def outline(self, height: float | None = None) -> Array | None:
        """Return the longitudes and latitudes of the footprint's corners."""
        sides = self.footprint(height)
        if sides is None or self.place is None or self.yaw is None:
            return None
        import pyproj

        right, up = (sides / 2 * [(-1, 1), (-1, -1), (1, -1), (1, 1)]).T
        bearings = self.yaw + np.degrees(np.arctan2(right, up))
        longitudes, latitudes = np.tile(self.place, (4, 1)).T
        ends = pyproj.Geod(ellps="WGS84").fwd(longitudes, latitudes, bearings, np.hypot(right, up))
        return np.column_stack(ends[:2])


def read_camera(path: Path) -> Camera:
    """Read a JPEG's tags. Any other file has none."""
    with suppress(OSError, TypeError, ValueError), Image.open(path, formats=["JPEG"]) as image:
        exif, xmp = image.getexif(), image.info.get("xmp", b"")

        def said(name: bytes) -> float | None:
            found = re.search(rb":" + name + rb'(?:="|>)([-+]?\d+\.?\d*)', xmp)
            return float(found[1]) if found else None

        view = _view(exif.get_ifd(ExifTags.IFD.Exif), image.size)
        if view and exif.get(_TAG.Orientation) in (5, 6, 7, 8):
            view = view[::-1]
        height, yaw = said(b"RelativeAltitude"), said(b"GimbalYawDegree")
        return Camera(
            _place(exif.get_ifd(ExifTags.IFD.GPSInfo)),
            height if height and height > 0 else None,
            said(b"GimbalPitchDegree"),
            # Looking straight down, a gimbal may report half a turn as roll.
            None if yaw is None else yaw - (said(b"GimbalRollDegree") or 0),
            view,
        )
    return Camera()


def _place(gps: Mapping[int, Any]) -> tuple[float, float] | None:
    with suppress(LookupError, TypeError, ValueError):
        longitude, latitude = (
            sum(float(part) / 60**n for n, part in enumerate(gps[tag]))
            * (-1 if gps.get(side) in ("W", "S") else 1)
            for tag, side in (
                (_GPS.GPSLongitude, _GPS.GPSLongitudeRef),
                (_GPS.GPSLatitude, _GPS.GPSLatitudeRef),
            )
        )
        # A camera without a fix writes zeros.
        if (longitude or latitude) and math.isfinite(longitude) and abs(latitude) <= 90:
            return longitude, latitude
    return None


def _view(tags: Mapping[int, Any], size: tuple[int, int]) -> tuple[float, float] | None:
    """Take the lens from the sensor's size, or from the rounded equivalent for 35 mm film."""

    def number(tag: int) -> float:
        with suppress(LookupError, TypeError, ValueError):
            return float(tags[tag]) or math.nan
        return math.nan

    taken = number(_TAG.ExifImageWidth), number(_TAG.ExifImageHeight)
    shape = min(size) / max(size)
    cropped = abs(min(taken) / max(taken) - shape) > 0.01
    if cropped or number(_TAG.DigitalZoomRatio) > 1.01:
        return None
    # A photo of 16:9 is a strip of a sensor of 4:3, whose diagonal the equivalent is for.
    sensor = 3 / 4 if shape < 0.6 else shape
    rough = _FILM_DIAGONAL / math.hypot(1, sensor) / number(_TAG.FocalLengthIn35mmFilm)
    unit = _MILLIMETRES.get(tags.get(_TAG.FocalPlaneResolutionUnit, 2), math.nan)
    exact = max(taken) / number(_TAG.FocalPlaneXResolution) * unit / number(_TAG.FocalLength)
    # An editor that resizes a photo may leave the sensor's resolution as it was.
    longer = rough if math.isnan(exact) or abs(exact / rough - 1) > 0.1 else exact
    if not 0 < longer < 4:
        return None
    return longer * size[0] / max(size), longer * size[1] / max(size)
