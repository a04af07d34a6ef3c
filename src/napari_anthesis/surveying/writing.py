"""A survey's tables, maps and report."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from napari_anthesis.ecology.density import Density, brightest
from napari_anthesis.ecology.figures import density_figure
from napari_anthesis.pages import embedded, html_table, write_page
from napari_anthesis.plotting import rendered
from napari_anthesis.surveying.outcome import RECORD, REPORT, Surveyed, read_record, write_record

FILES = (
    *("counts.csv", "counts.gpkg", "season.csv", "changes.csv", "repeatability.csv", "curves.csv"),
    *("site-counts.csv", "site-season.csv", "ground-pairs.csv", "ground-ratios.csv"),
    *(REPORT, RECORD),
)

_MAP = r"maps/[\w-]+\.tif"
_MOST_ROWS, _MOST_MAPS = 400, 48


def write_all(result: Surveyed, maps: Mapping[int, Density], settings: Mapping[str, Any]) -> None:
    """Write every file, and remove those of the folder's last survey that this one lacks."""
    writers: dict[str, Callable[[Path], object]] = {"counts.csv": result.counts.save}
    if result.counts.outlines:
        writers["counts.gpkg"] = result.counts.save
    if result.totals is not result.counts:
        writers["site-counts.csv"] = result.totals.save
    if season := result.season:
        writers |= {"season.csv": season.to_csv, "changes.csv": season.changes.to_csv}
        if len(season.repeatability):
            writers["repeatability.csv"] = season.repeatability.to_csv
    if sites := result.site_season:
        if sites is not season:
            writers["site-season.csv"] = sites.to_csv
        if sites.table["bracketed"].any():
            writers["curves.csv"] = sites.curves().save
    if ground := result.ground:
        writers |= {
            "ground-pairs.csv": ground.rows.to_csv,
            "ground-ratios.csv": ground.ratios.to_csv,
        }
    for number, density in maps.items():
        flight = result.flights[number]
        words = re.findall(
            r"\w+", f"{flight.site[:40]} {flight.date or ''} {flight.image.stem[:40]}"
        )
        writers[f"maps/{number + 1}-{'-'.join(words)}.tif"] = density.save
    writers[REPORT] = functools.partial(_write_report, result, maps)
    earlier = read_record(result.folder).files
    for name, write in writers.items():
        write(result.folder / name)
    for name in set(earlier) - set(writers):
        # A GeoPackage may have layers of the user's.
        if name != "counts.gpkg" and (name in FILES or re.fullmatch(_MAP, name)):
            (result.folder / name).unlink(missing_ok=True)
    write_record(result, settings, list(writers))


def _write_report(result: Surveyed, maps: Mapping[int, Density], path: Path) -> None:
    def picture(draw: Callable[[], Any], kind: str = "svg") -> str:
        return embedded(rendered(draw, kind), kind)

    seasons = {"Seasons of the sites": result.site_season, "Seasons of the plots": result.season}
    if result.season is result.site_season:
        seasons = {"Seasons": result.season}
    top = brightest(*(density.shown() for density in maps.values())) if maps else 1
    ground, season = result.ground, result.season
    flights = [
        {"flight": f.name, "site": f.site, "date": f.date, "counted": "no" if f.problem else "yes"}
        for f in result.flights
    ]
    write_page(
        "surveying/report.html",
        path,
        result=result,
        flights=_table(pd.DataFrame(flights)),
        seasons={
            title: (picture(own.figure), _table(_with_limits(own.table)))
            for title, own in seasons.items()
            if own
        },
        repeats=_table(season.repeatability) if season else "",
        ground=ground
        and (
            picture(ground.figure),
            _table(ground.ratios),
            _table(ground.unmatched),
        ),
        maps=[
            (
                result.flights[number],
                picture(functools.partial(density_figure, density, top), "png"),
            )
            for number, density in list(maps.items())[:_MOST_MAPS]
        ],
        counts=_table(result.counts.drop(columns=["model", "threshold"])),
    )


def _with_limits(table: pd.DataFrame) -> pd.DataFrame:
    """Write each measure of a season with its limits in one cell."""
    shown = table[["site", "plot", "species"]].copy()
    for name in ("onset", "peak", "end", "flower_days"):
        cells = table[[name, f"{name}_low", f"{name}_high"]].dropna()
        shown[name] = pd.Series(
            [
                f"{a} ({b[5:]} to {c[5:]})"
                if isinstance(a, str)
                else f"{a:.0f} ({b:.0f} to {c:.0f})"
                for a, b, c in cells.itertuples(index=False)
            ],
            cells.index,
            object,
        )
    return shown.assign(note=table["note"])


def _table(table: pd.DataFrame) -> str:
    if not len(table):
        return ""
    filled = table.loc[:, (table.notna() & (table.astype(object) != "")).any()]
    rest = f"<p>And {len(table) - _MOST_ROWS:,} more rows.</p>" * (len(table) > _MOST_ROWS)
    return html_table(filled.head(_MOST_ROWS), "{:.6g}", index=False) + rest
