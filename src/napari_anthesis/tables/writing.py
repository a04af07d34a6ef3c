"""Write tables in which no text is a formula."""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.files import written_whole

if TYPE_CHECKING:
    import pandas as pd

FORMULA = r"[=+\-@\t\r]"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a table as CSV, whole or not at all, that is safe in a spreadsheet."""
    with written_whole(path) as draft:
        defused(table).to_csv(draft, index=False, lineterminator="\n")


def defused(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    safe = table.copy(deep=False)
    for name, column in table.select_dtypes(exclude=["number", "bool", "datetime"]).items():
        if risky := {v: _safe(v) for v in column.unique() if isinstance(v, str) and _safe(v) != v}:
            safe[name] = column.astype(object).replace(risky)
    return safe


def csv_cell(text: str) -> str:
    """Write a text as a cell of a CSV file, safe in the same way."""
    csv.writer(line := io.StringIO()).writerow([_safe(text), ""])
    return line.getvalue().removesuffix(",\r\n")


def _safe(text: str) -> str:
    return f"'{text}" if re.match(FORMULA, text) else text


def significant(values: Array, digits: int) -> Array:
    """Round to so many digits, so that a table shows no noise of arithmetic."""
    sizes = np.floor(np.log10(np.where(np.abs(values) > 0, np.abs(values), 1)))
    scales = 10.0 ** (digits - 1 - sizes).clip(0, 22)
    return np.asarray(np.round(values * scales) / scales)
