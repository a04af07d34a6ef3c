"""Flowering curves: how much each species flowers on each day of the year."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from napari_anthesis.boxes import Array, index_species, species_key
from napari_anthesis.errors import AnthesisError
from napari_anthesis.files import PathLike, existing, files_in
from napari_anthesis.tables import Table

DAYS = 366

Curves = Mapping[str, Array]
"""For each species, its flowering on days 1 to 366, as a share of its peak."""

_COLUMNS = {
    "day": ("doy", "day_of_year", "yday"),
    "phenology_index": ("index", "value", "flowering"),
    "species": ("name", "taxon"),
}


def read_curves(path: PathLike) -> Curves:
    """Read a table of flowering curves, or a folder of such tables.

    A table has ``day`` and ``phenology_index``, or those two columns without a
    header. Its species is in a ``species`` column, or else is the file's name.
    """
    place = existing(path)
    files = files_in(place, (".csv", ".tsv", ".txt")) if place.is_dir() else [place]
    curves: dict[str, Array] = {}
    for file in files:
        for name, curve in _curves_in(file):
            if species_key(name) in map(species_key, curves):
                raise AnthesisError(f"{file} has a second curve for {name}. Keep one.")
            curves[name] = curve
    if not curves:
        raise AnthesisError(
            f"{path} holds no flowering curves. Give CSV tables of day and phenology_index."
        )
    return curves


def _two_numbers(row: list[str]) -> bool:
    filled = [cell for cell in row if cell.strip()]
    return len(filled) == 2 and all(
        re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", c.strip()) for c in row[:2]
    )


def _curves_in(file: Path) -> Iterator[tuple[str, Array]]:
    table = Table.read(file, _COLUMNS, [("day", "phenology_index")], _two_numbers)
    days, values = table.numbers("day"), table.numbers("phenology_index", blanks=True)
    lines = table.cells.index
    for row in np.flatnonzero((days < 0) | (days > DAYS + 1))[:1]:
        table.refuse(
            lines[row], f"{days[row]:g} is not a day of the year", "Count days from 1 to 366."
        )
    for row in np.flatnonzero(values < -0.05 * np.nanmax(values, initial=0))[:1]:
        table.refuse(
            lines[row],
            f"the flowering is {values[row]:g}",
            "It cannot be below 0; leave unknown days blank.",
        )
    spellings = (
        table.text("species") if "species" in table else [file.stem.replace("_", " ")] * len(days)
    )
    if "" in spellings:
        table.refuse(
            lines[spellings.index("")], "the species is not named", "Name it in every row."
        )
    names, species = index_species(spellings)
    for number, name in enumerate(names):
        rows = (species == number) & ~np.isnan(values)
        known, repeats = np.unique(days[rows], return_inverse=True)
        if len(known) < 3 or not (values[rows] > 0).any():
            raise AnthesisError(
                f"{file} has no curve for {name}: it needs three days or more, and flowering on "
                "one."
            )
        mean = np.bincount(repeats, values[rows].clip(0)) / np.bincount(repeats)
        yield name, _daily(known, mean)


def _daily(days: Array, values: Array) -> Array:
    """Fill in every day. The off season of a curve that covers only its season is 0."""
    gaps = np.diff(days, append=days[0] + DAYS)
    widest = int(gaps.argmax())
    usual = float(np.median(gaps))
    if gaps[widest] > max(60, 3 * usual):
        ends = days[widest] + np.array([usual, gaps[widest] - usual])
        days, values = np.append(days, ends), np.append(values, [0, 0])
    curve = np.interp(np.arange(1, DAYS + 1), days, values, period=DAYS)
    return np.asarray(curve / max(curve.max(), np.finfo(float).tiny))
