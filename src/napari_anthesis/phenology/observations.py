"""Curves from dated observations, such as GBIF's, iNaturalist's and waarneming.nl's."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.errors import listed, warn
from napari_anthesis.phenology.curves import DAYS, days_of, from_observations
from napari_anthesis.tables.table import Table

_STAGES = ("reproductive_condition", "life_stage", "flowers_and_fruits")
COLUMNS: dict[str, tuple[str, ...]] = {
    "date": ("event_date", "observed_on", "observation_date", "datum"),
    "year": ("jaar",),
    "scientific_name": ("wetenschappelijke_naam",),
    "number": ("aantal",),
    "reproductive_condition": (),
    "life_stage": ("stadium", "levensstadium"),
    "flowers_and_fruits": ("plant_phenology", "phenophase"),
    **dict.fromkeys(("occurrence_status", "gbifid"), ()),
}

_FLOWERING = re.compile(r"\b(flowers?|flowering|bloeiend|in bloei|anthesis)\b(?! bud)")
_NOT = re.compile(r"\b(no|not|niet|non|without|after|past)\b")
_FEWEST = 5


def binomial(name: str) -> str:
    """Return a scientific name without its subspecies, variety or author."""
    found = re.match(r"[A-Z][a-z]+ (?:[x\u00d7] ?)?[a-z-]{3,}(?= )", name)
    return found[0] if found and " / " not in name else name


def observed_curves(
    table: Table, names: tuple[str, ...], species: Array, weight: str | None
) -> Iterator[tuple[str, Array]]:
    """Make each species' curve from the rows that saw it on a known day, in flower if said."""
    days = _days(table)
    counts = table.counts(weight) if weight else np.ones(len(days))
    for line in table.cells.index[counts < 0][:1]:
        table.refuse(line, f"the {weight} is below 0", "Leave unknown ones blank.")
    stages = [
        " | ".join(cells).casefold().strip(" |")
        for cells in zip(*map(table.text, _STAGES), strict=True)
    ]
    flowering = np.array([bool(_FLOWERING.search(s)) and not _NOT.search(s) for s in stages], bool)
    absent = np.array([s.casefold() == "absent" for s in table.text("occurrence_status")], bool)
    sound = (days > 0) & (species >= 0) & ~absent & (counts > 0)
    if vague := int(((days == 0) | (species < 0)).sum()):
        warn(
            f"{table.path}: {vague} observations name no species or no single day, and are left "
            "out."
        )
    few, unsure = [], []
    for number, name in enumerate(names):
        rows = sound & (species == number)
        if (rows & flowering).sum() >= _FEWEST:
            rows &= flowering
        elif any(column in table for column in ("gbifid", "scientific_name", *_STAGES)):
            unsure += [name] * bool(rows.sum() >= _FEWEST)
        if counts[rows].sum() < _FEWEST and rows.sum() < _FEWEST:
            few.append(name)
        else:
            yield name, from_observations(days[rows], counts[rows])
    if few:
        warn(
            f"{table.path} has fewer than {_FEWEST} observations of {listed(few)}, too few for a "
            "curve."
        )
    if unsure:
        warn(
            f"{table.path} does not say when {listed(unsure)} was in flower, so all observations "
            "count. Those of leaves or fruit make a season too long; export flowering ones only."
        )


def _days(table: Table) -> Array:
    """Return each row's day of the year, or 0 if it names no single day."""
    import pandas as pd

    if "date" in table:
        # GBIF writes a year, a month or a span where the day is not known.
        texts = [
            re.sub(r"^(\d{4}-\d\d-\d\d)(T[^/]*)?(/\1.*)?$", r"\1", t) for t in table.text("date")
        ]
        texts = ["" if re.fullmatch(r"\d{4}(-\d\d)?|\d{4}[^/]*/\d{4}.*", t) else t for t in texts]
    elif "month" in table:
        years = (
            table.numbers("year", blanks=True)
            if "year" in table
            else np.full(len(table.cells), np.nan)
        )
        months, days = (table.numbers(column, blanks=True) for column in ("month", "day"))
        years = np.where(np.isnan(years), 2023 + ((months == 2) & (days == 29)), years)
        texts = [
            "" if np.isnan(m + d) else f"{y:04g}-{m:02g}-{d:02g}"
            for y, m, d in zip(years.tolist(), months.tolist(), days.tolist(), strict=True)
        ]
    else:
        days = table.numbers("day", blanks=True)
        for line in table.cells.index[(days < 1) | (days > DAYS)][:1]:
            table.refuse(line, "that is not a day of the year", f"Count days from 1 to {DAYS}.")
        return np.asarray(np.nan_to_num(days).round().astype(int))
    dated = Table(table.path, pd.DataFrame({"date": texts}, table.cells.index, dtype=str))
    return days_of(dated.dates("date"))
