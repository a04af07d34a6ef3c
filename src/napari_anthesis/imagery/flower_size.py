"""How large a flower is, in pixels or on the ground."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from napari_anthesis.errors import AnthesisError
from napari_anthesis.imagery.mosaic import ImageInfo

SMALLEST, LARGEST = 3, 1000
_CENTIMETRES = {"mm": 0.1, "cm": 1.0, "m": 100.0}


@dataclass(frozen=True)
class FlowerSize:
    """A flower's width in ``px`` or ``cm``."""

    value: float
    unit: str = "px"

    @classmethod
    def parse(cls, given: str | float) -> FlowerSize:
        """Read ``20px``, ``3cm`` or ``25 mm``. A number that is not text is pixels."""
        text = given if isinstance(given, str) else f"{float(given):f}px"
        found = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*(px|pixels?|mm|cm|m)\s*", text.lower())
        if found is None:
            raise AnthesisError(
                f"'{given}' is not a flower size. Give a flower's width with its unit, such as "
                "20px or 3cm."
            )
        value, unit = float(found[1].replace(",", ".")), found[2]
        return cls(value * _CENTIMETRES[unit], "cm") if unit in _CENTIMETRES else cls(value)

    def __str__(self) -> str:
        return f"{self.value:.4g}{self.unit}"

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
