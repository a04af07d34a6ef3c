"""The dates of flowering, from a table of dated counts."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_anthesis.boxes import UNNAMED, Array
from napari_anthesis.ecology.change import changes, repeatability
from napari_anthesis.ecology.count_table import KEYS, CountTable, count_cells, tidy_counts
from napari_anthesis.ecology.season_fit import Fit, fit_season
from napari_anthesis.errors import AnthesisError, listed
from napari_anthesis.files import PathLike, output_named
from napari_anthesis.phenology.curves import DAYS, day_of, peaked, with_leap_day
from napari_anthesis.phenology.seasons import Seasons
from napari_anthesis.progress import Meter, Progress, silent

FEWEST_DATES, FEWEST_FLOWERS = 4, 5

_WINTER = 180
_DATES, _AMOUNTS = ("onset", "peak", "end"), ("peak_count", "flower_days")
_LIMITS = ("", "_low", "_high")
_COLUMNS = [
    *KEYS,
    "year",
    *(name + limit for name in (*_DATES, *_AMOUNTS) for limit in _LIMITS),
    *("area_m2", "flights", "first_flight", "last_flight", "bracketed", "note"),
]
_EXPLAINED, _BLURRED = 0.7, 0.1
_MOST_LINES = 20


class Series(NamedTuple):
    """One season's counts on days as `date.toordinal` has them, and the curves that fit."""

    site: str
    plot: str
    species: str
    days: Array
    counts: Array
    fit: Fit | None


@dataclass(frozen=True, eq=False)
class Season:
    """What `season` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each site, plot, species and year, with the dates and their 95% limits.
    changes : DataFrame
        The change from each flight to the next.
    """

    table: CountTable
    changes: CountTable
    series: tuple[Series, ...]

    @property
    def repeatability(self) -> CountTable:
        """How much flights differ that are up to two days apart, for each species."""
        return repeatability(self.changes)

    def __str__(self) -> str:
        lines = []
        for row in self.table.head(_MOST_LINES).itertuples():
            dates = f"onset {row.onset}, peak {row.peak}, end {row.end}" * isinstance(row.peak, str)
            name = ", ".join(filter(None, (row.site, row.plot, row.species))) or "Flowers"
            lines.append(f"{name}: {'; '.join(filter(None, (dates, row.note)))}")
        if len(self.table) > _MOST_LINES:
            lines.append(f"... and {len(self.table) - _MOST_LINES:,} more seasons.")
        for row in self.repeatability.itertuples():
            lines.append(
                f"{row.species or 'Flowers'}: {row.pairs} pairs of flights within two days differ "
                f"by {row.difference:.1%}"
            )
        return "\n".join(lines)

    def to_csv(self, path: PathLike) -> None:
        """Write the table."""
        self.table.to_csv(output_named(path, ".csv", "Seasons"))

    def curves(self) -> Seasons:
        """Return each species' seasons, added up, as a curve that `phenology` takes.

        Only seasons that the flights bracket go into it.
        """
        sums: dict[str, Array] = {}
        for series, bracketed in zip(self.series, self.table["bracketed"], strict=True):
            if series.fit is not None and bracketed:
                days = round(np.median(series.fit.peak)) + np.arange(DAYS + 1) - DAYS // 2
                places = [day_of(dt.date.fromordinal(day)) - 1 for day in days.tolist()]
                curve = np.zeros(DAYS)
                curve[places] = np.median(series.fit.flowers(days), 0)
                name = series.species or UNNAMED
                sums[name] = sums.get(name, 0) + with_leap_day(curve)
        if not sums:
            raise AnthesisError("The flights bracket no season, so there is no whole curve.")
        return Seasons({name: peaked(curve) for name, curve in sums.items()})

    def plot(self, path: PathLike) -> None:
        """Draw the counts and the fitted curves to a PNG file."""
        from napari_anthesis.plotting import save_png

        save_png(self.figure, path)

    def figure(self, columns: int = 3, most: int = 24) -> Any:
        """Return that plot as a matplotlib figure, with panels for the `most` richest plots."""
        from napari_anthesis.ecology.figures import season_figure

        return season_figure(self, columns, most)


def season(
    counts: PathLike | pd.DataFrame,
    *,
    between: tuple[Any, Any] | None = None,
    progress: Progress = silent,
) -> Season:
    """Fit a flowering curve to each site, plot and species.

    Onset and end are the days on which the curve passes a tenth of its peak. Species
    are by the image alone where the table has ``image_count``. Rows of one date are
    repeats, and are never added up.

    Parameters
    ----------
    counts : path or DataFrame
        A table with ``date`` and ``count``, and perhaps ``site``, ``plot`` and ``species``.
    between : two dates, optional
        Give the change between these flights, and not from each to the next.
    progress : callable, optional
    """
    rows = tidy_counts(count_cells(counts)).dropna(subset="count")
    if len(undated := rows.index[rows["date"].isna()]) or not len(rows):
        source = "The table" if isinstance(counts, pd.DataFrame) else counts
        raise AnthesisError(
            f"{source} has no date in line {listed(list(map(str, undated)))}. Give every count one."
            if len(rows)
            else f"{source} has no counts."
        )
    change = changes(rows, between)
    rows["renamed"] = (rows["count"] - rows["image_count"]).abs()
    rows["count"] = rows["image_count"]
    parts = list(_seasons(rows))
    meter, fitted = Meter(progress, "Fitting the seasons", len(parts)), []
    for key, own in parts:
        fitted.append(_fitted(key, own))
        meter.advance()
    table = CountTable([row for _, row in fitted], columns=_COLUMNS)
    return Season(table, change, tuple(series for series, _ in fitted))


def _seasons(rows: pd.DataFrame) -> Iterator[tuple[tuple[str, str, str], pd.DataFrame]]:
    """Yield each plot's counts of a species in order, cut wherever half a year has none."""
    for key, own in rows.groupby(KEYS, sort=False):
        own = own.sort_values("date", kind="stable")
        for _, part in own.groupby((own["date"].diff().dt.days > _WINTER).cumsum()):
            yield key, part


def _fitted(key: tuple[str, str, str], rows: pd.DataFrame) -> tuple[Series, dict[str, object]]:
    remarks, area = [], np.nan
    if (renamed := rows["renamed"].sum() / max(rows["count"].sum(), 1)) > _BLURRED:
        remarks.append(
            f"look-alikes blur this season: the date changes its counts by {renamed:.0%}"
        )
    for name in ("area_m2", "share_seen"):
        if (seen := rows[name].fillna(rows[name].max())).max() > 0:
            area = seen.max() if name == "area_m2" else area
            if seen.min() < seen.max() * 0.98:
                remarks.append("counts are scaled to the most ground that a flight saw")
            rows = rows.assign(count=rows["count"] * seen.max() / seen)[seen >= seen.max() / 2]
            if len(rows) < len(seen):
                remarks.append("flights that saw under half of it are left out")
            break
    days = np.array([date.toordinal() for date in rows["date"]])
    counts, flights = rows["count"].to_numpy(), len(set(days))
    row: dict[str, object] = dict(zip(KEYS, key, strict=True)) | {
        "year": rows["date"].iloc[0].year,
        "area_m2": area,
        "flights": flights,
        "first_flight": _date(days[0]),
        "last_flight": _date(days[-1]),
        "bracketed": False,
    }
    fit, lacks = None, []
    if flights < FEWEST_DATES:
        lacks = [f"a season needs {FEWEST_DATES} dates"]
    elif counts.max() < FEWEST_FLOWERS:
        lacks = [f"no flight has {FEWEST_FLOWERS} flowers"]
    else:
        fit = fit_season(days, counts)
        measures = fit.measures()
        lacks = _unbracketed(days, counts, measures)
        if days[0] <= measures["peak"][0] <= days[-1]:
            for name, values in measures.items():
                written = map(_date, values) if name in _DATES else values.round(1)
                row |= {name + limit: value for limit, value in zip(_LIMITS, written, strict=True)}
            row["bracketed"] = not lacks
        misses = counts - np.median(fit.flowers(days) + fit.floor, 0)
        if (misses**2).mean() > (1 - _EXPLAINED) * counts.var():
            remarks.append("one peak fits these counts poorly")
        fit = fit.thinned(100) if "peak" in row else None
    return Series(*key, days, counts, fit), row | {"note": "; ".join(lacks + remarks)}


def _unbracketed(days: Array, counts: Array, measures: dict[str, Array]) -> list[str]:
    onset, peak, end = (measures[name][0] for name in _DATES)
    early, late = (counts[days == day].mean() > counts.max() / 3 for day in days[[0, -1]])
    if not days[0] <= peak <= days[-1]:
        return [f"the flights {'began after' if peak < days[0] else 'ended before'} the peak"]
    return [
        *["the flights began after the onset"] * bool(early or onset < days[0]),
        *["the flights ended before the end"] * bool(late or end > days[-1]),
    ]


def _date(day: float) -> str:
    return dt.date.fromordinal(round(day)).isoformat()
