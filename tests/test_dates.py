import datetime as dt

import pytest

from napari_anthesis.dates import parse_date
from napari_anthesis.errors import AnthesisError


@pytest.mark.parametrize(
    "text",
    [
        "2024-06-14",
        " 2024/6/14 ",
        "20240614",
        "2024:06:14 10:11:12",
        "14-06-2024",
        "6/14/2024",
        "14.06.2024",
        "14 June 2024",
        "Jun 14, 2024",
        "2024-06-14T23:30:00+02:00",
        dt.datetime(2024, 6, 14, 8),
    ],
)
def test_spellings(text):
    assert parse_date(text) == dt.date(2024, 6, 14)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2024", "may be 2024-03-04 or 2024-04-03"),
        ("June 2024", "needs a day"),
        ("14 June", "needs a day"),
        ("14-06-24", "four-digit year"),
        ("2024-02-30", "not a date"),
        ("2024-13-05", "not a date"),
        ("soon", "not a date"),
    ],
)
def test_doubt_is_refused(text, cause):
    with pytest.raises(AnthesisError, match=cause):
        parse_date(text)
