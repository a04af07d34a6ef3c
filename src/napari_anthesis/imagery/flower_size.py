"""How large a flower is, in pixels or on the ground."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.errors import AnthesisError
from napari_anthesis.imagery.length import Length
from napari_anthesis.imagery.mosaic import ImageInfo

SMALLEST, LARGEST = 3, 1000


class FlowerSize(Length):
    """A flower's width in ``px`` or ``cm``."""

    def in_pixels(self, image: ImageInfo) -> tuple[int, int]:
        """Return the whole pixels across and down, which differ where pixels are not square."""
        metres = image.pixel_metres()
        if metres is None and self.unit != "px":
            raise AnthesisError(
                f"{image} has no CRS, so {self} cannot be turned into pixels. Give the flower "
                "size in px."
            )
        across, down, _ = metres or (1, 1, 1)
        side = math.sqrt(across * down)
        pixels = self.value if self.unit == "px" else self.value / 100 / side
        if not SMALLEST <= round(pixels) <= LARGEST:
            raise AnthesisError(
                f"A flower of {self} is {pixels:.3g} px across in {image}, and only {SMALLEST} to "
                f"{LARGEST} px can be found. Check the size and its unit."
            )
        stretch = math.sqrt(down / across)
        stretch = stretch if abs(stretch - 1) > 0.02 else 1
        return max(1, round(pixels * stretch)), max(1, round(pixels / stretch))

    def sides(self, images: Sequence[ImageInfo]) -> Array:
        """Return the side of a square of that size in each image."""
        return np.sqrt([math.prod(self.in_pixels(image)) for image in images])


def parse_size(given: str | float | None) -> FlowerSize | None:
    """Read a flower size, or None where it is left to be found."""
    return None if given is None or given in ("", "auto") else FlowerSize.parse(given)
