"""A curve from the first, peak and last dates that someone knows."""

from __future__ import annotations

import re

from napari_anthesis.boxes import Array
from napari_anthesis.dates import parse_date
from napari_anthesis.errors import AnthesisError
from napari_anthesis.phenology.curves import DAYS, day_of, from_three_days


def typed_curve(name: str, *dates: str) -> Array:
    """Make a species' curve. A season may cross New Year."""
    first, peak, last = map(_day, dates)
    if not (peak - first) % DAYS <= (last - first) % DAYS:
        raise AnthesisError(
            f"The peak of {name} does not lie between its first and last dates. Correct them."
        )
    return from_three_days(first, peak, last)


def _day(text: str) -> int:
    """Read a day of the year, or a date with or without its year."""
    text = text.strip()
    if re.fullmatch(r"\d{1,3}", text) and 1 <= int(text) <= DAYS:
        return int(text)
    if re.search(r"\d{4}", text):
        return day_of(parse_date(text))
    year = 2024 if re.search(r"29\W*(feb|0?2\b)|(feb\w*|\b0?2)\W*29", text.casefold()) else 2023
    separator = re.match(r"\d+([-./])\d", text)
    try:
        return day_of(parse_date(f"{text.rstrip('.')}{separator[1] if separator else ' '}{year}"))
    except AnthesisError:
        raise AnthesisError(
            f"'{text}' is not one day of the year. Write it as 14 June, or as a number from 1 to "
            "366."
        ) from None
