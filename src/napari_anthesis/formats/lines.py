"""Lines of text from one template and whole columns, without an object for each cell."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from napari_anthesis.boxes import Array

Column = Any
"""A NumPy array of numbers, or an Arrow array."""

Spelling = Callable[[str], str]
"""Makes a name safe in some format."""

_AT_A_TIME = 50_000


def named(names: Iterable[str], numbers: Array, spelt: Spelling = str) -> Column:
    """Return a column of the names with these numbers."""
    return pa.array(map(spelt, names), pa.string()).take(pa.array(numbers, pa.int32()))


def filled(template: str, *columns: Column, missing: str = "") -> Column:
    """Put each row's cells in place of the template's ``%s``. NaN and null are `missing`."""
    cells = (pa.array(column, from_pandas=True).cast(pa.string()) for column in columns)
    first, *others = template.split("%s")
    pieces = itertools.chain([first], *zip(cells, others, strict=True))
    return pc.binary_join_element_wise(
        *pieces, "", null_handling="replace", null_replacement=missing
    )


def chosen(condition: Array, where_true: Column | str, where_false: Column | str) -> Column:
    """Return for each row one text or the other."""
    return pc.if_else(condition, where_true, where_false)


def write_lines(
    file: IO[bytes],
    template: str,
    parts: Iterable[Sequence[Column]],
    *,
    between: str = "",
) -> None:
    """Write the template once for each row of each part."""
    lead = b""
    for columns in parts:
        for start in range(0, len(columns[0]), _AT_A_TIME):
            cut = (column[start : start + _AT_A_TIME] for column in columns)
            lines = filled(template, *cut)
            (text,) = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), between)
            file.writelines([lead, text.as_buffer()])
            lead = between.encode()
