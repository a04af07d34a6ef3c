"""Where a photo's camera was."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

_GPS = ExifTags.GPS


class Position(NamedTuple):
    """Degrees, and a drone's metres above where it took off."""

    longitude: float
    latitude: float
    height: float | None


def camera_position(path: Path) -> Position | None:
    """Return the position in a JPEG's tags, if it has a sound one."""
    with (
        suppress(OSError, LookupError, TypeError, ValueError),
        Image.open(path, formats=["JPEG"]) as image,
    ):
        gps = image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        longitude, latitude = (
            sum(float(part) / 60**n for n, part in enumerate(gps[tag]))
            * (-1 if gps.get(side) in ("W", "S") else 1)
            for tag, side in (
                (_GPS.GPSLongitude, _GPS.GPSLongitudeRef),
                (_GPS.GPSLatitude, _GPS.GPSLatitudeRef),
            )
        )
        height = re.search(rb'RelativeAltitude(?:="|>)\+?(\d+\.?\d*)', image.info.get("xmp", b""))
        # A camera without a fix writes zeros.
        if (longitude or latitude) and math.isfinite(longitude) and abs(latitude) <= 90:
            return Position(longitude, latitude, float(height[1]) if height else None)
    return None
