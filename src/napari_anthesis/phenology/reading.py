"""Flowering curves from tables of curves, counts, observations or typed dates."""

from __future__ import annotations

import re
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_anthesis.boxes import Array, index_species, species_key
from napari_anthesis.errors import AnthesisError, explained
from napari_anthesis.files import MOST_BYTES, PathLike, existing, files_in
from napari_anthesis.phenology import observations
from napari_anthesis.phenology.curves import (
    DAYS,
    MONTH_LENGTHS,
    YEAR,
    Curves,
    from_periods,
    from_samples,
)
from napari_anthesis.phenology.typed import typed_curve
from napari_anthesis.tables.table import Table

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".zip")

_COLUMNS = {
    "day": ("doy", "day_of_year", "yday", "dag"),
    "phenology_index": ("index", "value", "flowering"),
    "species": ("taxon", "soort"),
    "name": ("species_name", "naam"),
    "week": ("week_of_year",),
    "month": ("month_of_year", "maand"),
    "count": ("counts", "observations", "n"),
    "first": ("start", "onset", "first_date"),
    "peak": ("peak_date",),
    "last": ("end", "last_date"),
} | observations.COLUMNS
_HEADERS = [
    ("day", "phenology_index"),
    ("first", "peak", "last"),
    *((name,) for name in ("date", "day", "week", "month")),
]
_MONTHS = {
    name: number
    for names in (
        "jan feb mar apr may jun jul aug sep oct nov dec",
        "jan feb mrt apr mei jun jul aug sep okt nov dec",
        "jan feb maa",
    )
    for number, name in enumerate(names.split(), 1)
}
_PERIOD_OF_DAY = {
    "week": (YEAR - 1) // 7,
    "month": np.append(np.repeat(np.arange(12), MONTH_LENGTHS), 11),
}
_MOST_SPECIES = 10_000


def read_curves(path: PathLike) -> Curves:
    """Read a table, a download or a folder of them, with one curve for each species."""
    place = existing(path)
    curves: dict[str, Array] = {}
    keys = set()
    for file in files_in(place, SUFFIXES) if place.is_dir() else [place]:
        for name, curve in _curves_in(_table(file)):
            if species_key(name) in keys:
                raise AnthesisError(f"{file} has a second curve for {name}. Keep one.")
            keys.add(species_key(name))
            curves[name] = curve
    if not curves:
        raise AnthesisError(
            f"{path} holds no flowering curves. Give CSV tables of day and phenology_index, or of "
            "dated observations."
        )
    return curves


def _table(file: Path) -> Table:
    if file.suffix.lower() != ".zip":
        return Table.read(
            file, _COLUMNS, _HEADERS, _two_numbers, others=True, unquoted_with="gbifid"
        )
    mend = "Unpack it, and give its table of observations."
    with (
        explained(f"{file} cannot be unpacked", mend),
        zipfile.ZipFile(file) as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        tables = [
            m
            for m in archive.infolist()
            if re.fullmatch(r"[^./][^/]*\.csv|occurrence\.txt", m.filename)
        ]
        if len(tables) != 1 or tables[0].file_size > MOST_BYTES:
            raise AnthesisError(f"{file} does not hold one table of 1 GB at most. {mend}")
        return replace(_table(Path(archive.extract(tables[0], folder))), path=file)


def _two_numbers(row: list[str]) -> bool:
    filled = [cell for cell in row if cell.strip()]
    return len(filled) == 2 and all(
        re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", c.strip()) for c in row[:2]
    )


def _curves_in(table: Table) -> Iterator[tuple[str, Array]]:
    """Tell a table's kind by its columns."""
    value = next((c for c in ("phenology_index", "count") if c in table), None)
    unit = next((c for c in ("day", "week", "month") if c in table), "")
    if all(column in table for column in ("first", "peak", "last")):
        yield from _typed(table)
    elif "date" in table or ("day" in table and "month" in table):
        names, species = _species(table, strict=False)
        yield from observations.observed_curves(table, names, species, value)
    elif value or ("number" in table and unit != "day"):
        names, species = _species(table)
        yield from _sampled(table, unit, value or "number", names, species)
    elif unit == "day" and ("year" in table or "species" in table or not table.others):
        names, species = _species(table, strict=False)
        yield from observations.observed_curves(table, names, species, None)
    elif len(table.others) == 1:
        yield from _sampled(table, unit, next(iter(table.others)), *_species(table))
    else:
        for column, name in table.others.items():
            yield from _sampled(
                table,
                unit,
                column,
                (name.replace("_", " "),),
                np.zeros(len(table.cells), int),
            )


def _species(table: Table, *, strict: bool = True) -> tuple[tuple[str, ...], Array]:
    """Return the species and each row's, or -1. Without a column, the file names it."""
    column = next((c for c in ("species", "scientific_name", "name") if c in table), None)
    spellings = (
        table.text(column) if column else [table.path.stem.replace("_", " ")] * len(table.cells)
    )
    if column == "scientific_name":
        spellings = list(map(observations.binomial, spellings))
    if strict and "" in spellings:
        line = table.cells.index[spellings.index("")]
        table.refuse(line, "the species is not named", "Name it in every row.")
    named, species = np.array(spellings, bool), np.full(len(spellings), -1)
    names, species[named] = index_species(filter(None, spellings))
    if len(names) > _MOST_SPECIES:
        raise AnthesisError(f"{table.path} has more than the limit of {_MOST_SPECIES} species.")
    return names, species


def _typed(table: Table) -> Iterator[tuple[str, Array]]:
    names, species = _species(table)
    dates = map(table.text, ("first", "peak", "last"))
    for line, number, *days in zip(table.cells.index, species, *dates, strict=True):
        with table.at(line):
            curve = typed_curve(names[number], *days)
        yield names[number], curve


def _sampled(
    table: Table, unit: str, column: str, names: tuple[str, ...], species: Array
) -> Iterator[tuple[str, Array]]:
    """Make curves from a value for some days, or a count for some weeks or months."""
    if unit == "month":
        months = [str(_MONTHS.get(cell[:3].casefold(), cell)) for cell in table.text(unit)]
        table = replace(table, cells=table.cells.assign(month=months))
    times, values = table.numbers(unit), table.counts(column)
    lines, periods = table.cells.index, _PERIOD_OF_DAY.get(unit)
    last = DAYS if periods is None else periods[-1] + 1
    wrong = (times < 0) | (times > DAYS + 1) if periods is None else ~np.isin(times, periods + 1)
    for row in np.flatnonzero(wrong)[:1]:
        table.refuse(
            lines[row],
            f"{times[row]:g} is not a {unit} of the year",
            f"Count {unit}s from 1 to {last}.",
        )
    for row in np.flatnonzero(values < -0.05 * np.nanmax(values, initial=0))[:1]:
        cause = f"the flowering is {values[row]:g}"
        table.refuse(lines[row], cause, f"It cannot be below 0; leave unknown {unit}s blank.")
    for number, name in enumerate(names):
        rows = (species == number) & ~np.isnan(values)
        known, repeats = np.unique(times[rows], return_inverse=True)
        if (periods is None and len(known) < 3) or not (values[rows] > 0).any():
            raise AnthesisError(
                f"{table.path} has no curve for {name}: it needs three days or more, or a week or "
                "month, and flowering on one."
            )
        if periods is None:
            yield (
                name,
                from_samples(
                    known, np.bincount(repeats, values[rows].clip(0)) / np.bincount(repeats)
                ),
            )
        else:
            yield (
                name,
                from_periods(
                    np.bincount(times[rows].astype(int) - 1, values[rows].clip(0), last), periods
                ),
            )
