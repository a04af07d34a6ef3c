"""Dates as people type them."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable
from contextlib import suppress

from dateutil import parser

from napari_anthesis.errors import AnthesisError

Date = dt.date | str

_SPREADSHEET_EPOCH = dt.date(1899, 12, 30)
_MEND = "Write it as year-month-day, such as 2024-06-14."


def parse_date(given: Date, *, day_first: bool | None = None) -> dt.date:
    """Read a date in any spelling that leaves no doubt, or whose order is known."""
    if isinstance(given, dt.date):
        return dt.date(given.year, given.month, given.day)
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", str(given).strip())
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return dt.date.fromisoformat(text)
    if re.fullmatch(r"[2-7]\d{4}(\.\d+)?", text):
        return _SPREADSHEET_EPOCH + dt.timedelta(int(text[:5]))
    year_first = re.match(r"\d{4}", text) is not None
    # Two defaults that share nothing show up a missing part as a disagreement.
    defaults = (dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 3))
    orders = (
        [(False, True)]
        if year_first
        else [(d, False) for d in (False, True) if day_first in (None, d)]
    )
    try:
        readings: list[set[dt.date]] = [
            {
                parser.parse(text, default=d, dayfirst=day, yearfirst=year, ignoretz=True).date()
                for d in defaults
            }
            for day, year in orders
        ]
    except (ValueError, OverflowError):
        raise AnthesisError(f"'{given}' is not a date. {_MEND}") from None
    if len(readings[0]) > 1 or not re.search(r"\d{4}", text):
        raise AnthesisError(
            f"The date '{given}' needs a day, a month and a four-digit year. {_MEND}"
        )
    first, *others = sorted(readings[0] | readings[-1])
    if others:
        raise AnthesisError(f"The date '{given}' may be {first} or {others[0]}. {_MEND}")
    return first


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Tell the order of day and month in a column from its days above 12, if they all agree."""
    pairs = (re.match(r"\s*(\d\d?)[-./](\d\d?)[-./]", text) for text in texts)
    orders = {int(p[1]) > 12 for p in pairs if p and max(int(p[1]), int(p[2])) > 12}
    return orders.pop() if len(orders) == 1 else None
