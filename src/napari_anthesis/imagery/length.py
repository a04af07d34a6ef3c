"""A length in pixels or on the ground, as people type it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Self

from napari_anthesis.errors import AnthesisError

_CENTIMETRES = {"mm": 0.1, "cm": 1.0, "m": 100.0}


@dataclass(frozen=True)
class Length:
    """So many ``px`` or ``cm``."""

    value: float
    unit: str = "px"

    @classmethod
    def parse(
        cls, given: str | float, what: str = "flower size", examples: str = "20px or 3cm"
    ) -> Self:
        """Read ``20px``, ``3cm`` or ``25 mm``. A number that is not text is pixels."""
        text = given if isinstance(given, str) else f"{float(given):f}px"
        found = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*(px|pixels?|mm|cm|m)\s*", text.lower())
        if found is None or not (value := float(found[1].replace(",", "."))):
            raise AnthesisError(
                f"'{given}' is not a {what}. Give a width with its unit, such as {examples}."
            )
        return cls(value * _CENTIMETRES[found[2]], "cm") if found[2] in _CENTIMETRES else cls(value)

    def __str__(self) -> str:
        return f"{self.value:.4g}{self.unit}"
