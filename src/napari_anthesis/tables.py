"""Tables as people and spreadsheets save them, and tables that are safe to open."""

from __future__ import annotations

import csv
import datetime as dt
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import charset_normalizer
import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.dates import day_comes_first, parse_date
from napari_anthesis.errors import AnthesisError, explained, listed
from napari_anthesis.files import written_whole
from napari_anthesis.workbooks import WORKBOOKS, sheets_as_text

if TYPE_CHECKING:
    import pandas as pd

MOST_BYTES = 2**30
_TITLE_LINES = 30
_FORMULA = r"[=+\-@\t\r]"
_NUMBER = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?"
_FIRST, _LONG = "first cell", "too long"
_AT_A_TIME = 5000
_MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a")


def read_text(path: Path) -> str:
    """Read a text file of the user's."""
    with explained(
        f"{path} cannot be read", "Check that it is a file that you may open.", (OSError,)
    ):
        if path.stat().st_size > MOST_BYTES:
            raise AnthesisError(f"{path} is larger than the limit of 1 GB. Split it up.")
        data = path.read_bytes()
    text = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if text is None:
        raise AnthesisError(f"{path} is not a text file. Save it as CSV or text, in UTF-8.")
    return str(text)


class NoHeader(AnthesisError):
    """A table lacks the columns that were looked for."""


def plain_heading(heading: str) -> str:
    """Return a heading without case, spacing and any unit in brackets."""
    return re.sub(r"\(.*\)|[\W_]+", "", heading.casefold())


@dataclass(frozen=True)
class Table:
    """Text cells under known column names. The index is each row's line in the file."""

    path: Path
    cells: pd.DataFrame

    @classmethod
    def read(cls, path: Path, *layout: Any, **options: Any) -> Table:
        """Read text, or the one sheet of an Excel file that has the columns, as `parse` does."""
        if path.suffix.lower() not in WORKBOOKS:
            return cls.parse(read_text(path), path, *layout, **options)
        tables, lacking = {}, NoHeader(f"{path} has no sheet.")
        for name, text in sheets_as_text(path).items():
            try:
                tables[name] = cls.parse(text, path, *layout, **options)
            except NoHeader as error:
                lacking = error
        filled = [name for name, table in tables.items() if len(table.cells)] or list(tables)[:1]
        if not filled:
            raise lacking
        if len(filled) > 1:
            raise AnthesisError(
                f"{path} has such a table on each of the sheets {listed(filled)}. Put all rows on "
                "one sheet, or save the right one alone."
            )
        return tables[filled[0]]

    @classmethod
    def parse(
        cls,
        text: str,
        path: Path,
        columns: Mapping[str, Sequence[str]],
        required: Sequence[Sequence[str]],
        unheaded: Callable[[list[str]], bool] | None = None,
        *,
        others: bool = False,
        unquoted_with: str | None = None,
    ) -> Table:
        """Find the header below any title, whatever the separator and the letter case.

        `columns` gives each column's other spellings. A header has all of one of
        the `required` sets. A row that `unheaded` accepts starts a table without a
        header, of the first set. With `others`, unknown columns are kept too. In a
        table with tabs and the column `unquoted_with`, quotes are plain text.
        """
        data = text.encode()
        names = {
            plain_heading(s): name for name, others in columns.items() for s in (name, *others)
        }
        top = list(itertools.islice(_lines(data), _TITLE_LINES))
        with explained(
            f"{path} cannot be read as a table",
            "Close any open quote, or save it as CSV again.",
            (csv.Error,),
        ):
            for (start, line), separator in itertools.product(enumerate(top), ";\t|,"):
                first = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                header = [names.get(plain_heading(cell), "") for cell in first]
                if any(set(wanted) <= set(header) for wanted in required):
                    start += 1
                    if others:
                        header = [
                            h or (cell.strip() and f":{n}:{cell.strip()}")
                            for n, (h, cell) in enumerate(zip(header, first, strict=True))
                        ]
                    break
                if unheaded is not None and unheaded(first):
                    header = [*required[0], *[""] * (len(first) - len(required[0]))]
                    break
            else:
                raise NoHeader(
                    f"{path} has no header with the columns {', '.join(required[0])}. Add one, or "
                    "rename its columns."
                )
            quote = None if separator == "\t" and unquoted_with in header else '"'
            reader = csv.reader(
                itertools.islice(_lines(data), start, None),
                delimiter=separator,
                quotechar=quote,
                skipinitialspace=True,
                strict=True,
            )
            cells = _cells(reader, header, start + 1)
        if twice := [name for name in columns if header.count(name) > 1]:
            raise AnthesisError(f"{path} has two columns for '{twice[0]}'. Remove or rename one.")
        if len(cells) and plain_heading(cells[_FIRST].iloc[-1]) in ("total", "totals", "sum"):
            cells = cells.iloc[:-1]
        table = cls(path, cells.drop(columns=[_FIRST, _LONG]))
        for line in cells.index[cells[_LONG]][:1]:
            mend = f"Put quotes around cells that hold '{separator}'."
            table.refuse(line, "there are more cells than columns", mend)
        return table

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    @property
    def others(self) -> dict[str, str]:
        """The unknown columns, with their headings."""
        return {name: name.split(":", 2)[2] for name in self.cells if name.startswith(":")}

    def dates(self, column: str) -> list[dt.date | None]:
        """Return a column as dates, with None for blanks. One day above 12 orders them all."""
        texts = self.text(column)
        order, dates = day_comes_first(set(texts)), dict[str, dt.date | None]()
        for line, text in zip(self.cells.index, texts, strict=True):
            if text not in dates:
                with self.at(line):
                    dates[text] = (
                        None if text.casefold() in _MISSING else parse_date(text, day_first=order)
                    )
        return [dates[text] for text in texts]

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Say which line a mistake is in."""
        try:
            yield
        except AnthesisError as error:
            raise AnthesisError(f"{self.path}, line {line}: {error}") from None

    def text(self, column: str) -> list[str]:
        """Return a column as text; one that is absent is empty."""
        if column not in self:
            return [""] * len(self.cells)
        rows, texts = self.cells[column].factorize()
        plain = [text[1:] if re.match(f"'{_FORMULA}", text) else text for text in texts.tolist()]
        return list(np.array(plain, object)[rows])

    def plain_numbers(self, column: str) -> Array:
        """Return the cells that are numbers as a program writes them, and NaN for all others."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if column not in self:
            return np.full(len(self.cells), np.nan)
        cells = pa.array(self.cells[column], pa.large_string())
        numbers = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None)
        return np.array(numbers.cast(pa.float64()))

    def numbers(self, column: str, *, blanks: bool = False) -> Array:
        """Return a column as numbers, with NaN for `blanks` where they are allowed."""
        import pandas as pd

        values = self.plain_numbers(column)
        if column not in self:
            return values
        cells = self.cells[column]
        for line in cells.index[cells.str.fullmatch(_GROUPED)][:1] if self._decimal_commas else ():
            self._refuse_point(line, cells[line])
        if (odd := ~np.isfinite(values)).any():
            commas = cells[cells.str.contains(",", regex=False)]
            if len(commas) and (
                cells.str.contains(".", regex=False).any() or not self._decimal_commas
            ):
                self.refuse(
                    commas.index[0],
                    f"the comma in '{commas.iloc[0]}' may mark thousands or decimals",
                    "Write numbers as 1234.5.",
                )
            plain = cells[odd].str.normalize("NFKC").str.replace(",", ".").astype(object)
            plain = plain.str.replace(r"(?<=\d)[ '](?=\d{3}\b)", "", regex=True)
            values[odd] = pd.to_numeric(plain.str.replace("\N{MINUS SIGN}", "-"), errors="coerce")
            wrong = cells[~np.isfinite(values)]
            wrong = wrong[~wrong.str.casefold().isin(_MISSING)] if blanks else wrong
            if len(wrong):
                self.refuse(
                    wrong.index[0],
                    f"{self.others.get(column, column)} is '{wrong.iloc[0][:40]}', which is not a "
                    "number",
                    "Correct it, or remove the row.",
                )
        return np.asarray(values)

    def counts(self, column: str) -> Array:
        """Return a column of counts, with NaN for blanks; refuse points that may mark thousands."""
        cells = self.cells[column]
        grouped = cells.str.fullmatch(_GROUPED)
        if grouped.any() and not cells[~grouped].str.contains(".", regex=False).any():
            self._refuse_point(cells.index[grouped][0], cells[grouped].iloc[0])
        return self.numbers(column, blanks=True)

    def _refuse_point(self, line: int, cell: str) -> None:
        cause = f"the point in '{cell}' may mark thousands or decimals"
        self.refuse(line, cause, "Write numbers as 1234.5.")

    @functools.cached_property
    def _decimal_commas(self) -> bool:
        """Whether some number has a comma that cannot be marking thousands."""
        telling = r"(?!-?[1-9]\d{0,2},\d{3}$)-?\d*,\d+([eE][-+]?\d+)?"
        commas = (cells[cells.str.contains(",", regex=False)] for _, cells in self.cells.items())
        return any(cells.astype(object).str.fullmatch(telling).any() for cells in commas)

    def refuse(self, line: int, cause: str, mend: str) -> None:
        """Stop with a message about one line."""
        raise AnthesisError(f"{self.path}, line {line}: {cause}. {mend}")


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")


def _cells(rows: Iterator[list[str]], header: Sequence[str], line: int) -> pd.DataFrame:
    """Return the named columns of the rows that are not empty, the first of which is on `line`.

    Two more columns have each row's first cell, and whether it is longer than the header.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    places = {name: place for place, name in enumerate(header) if name} | {_FIRST: 0}
    parts: list[Any] = []
    while (some := list(itertools.islice(rows, _AT_A_TIME))) or not parts:
        ragged = pa.array(some, pa.list_(pa.large_string()))
        flat, starts = pc.utf8_trim_whitespace(ragged.flatten()), np.array(ragged.offsets)
        before = np.append(0, np.cumsum(np.array(pc.binary_length(flat)) > 0))
        kept = np.flatnonzero(np.diff(before[starts]))
        starts, ends = starts[kept], starts[kept + 1]
        columns = {
            name: flat.take(pa.array(starts + place, mask=starts + place >= ends)).fill_null("")
            for name, place in places.items()
        }
        long = before[np.minimum(starts + len(header), ends)] < before[ends]
        parts.append(pa.table(columns | {_LONG: long, "": line + kept}))
        line += len(some)
    return pa.concat_tables(parts).combine_chunks().to_pandas().set_index("").rename_axis(None)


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
    return f"'{text}" if re.match(_FORMULA, text) else text


def significant(values: Array, digits: int) -> Array:
    """Round to so many digits, so that a table shows no noise of arithmetic."""
    sizes = np.floor(np.log10(np.where(np.abs(values) > 0, np.abs(values), 1)))
    scales = 10.0 ** (digits - 1 - sizes).clip(0, 22)
    return np.asarray(np.round(values * scales) / scales)
