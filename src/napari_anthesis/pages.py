"""Web pages that load nothing from elsewhere, and in which names stay text."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from napari_anthesis.files import written_whole
from napari_anthesis.version import __version__


def write_page(template: str, path: Path, **values: Any) -> None:
    """Fill in a template, which is named by its path in the package."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = templates.get_template(template).render(version=__version__, **values)
    with written_whole(path) as draft:
        draft.write_text(page, "utf-8")


def html_table(table: pd.DataFrame, numbers: str, *, index: bool = True) -> str:
    """Return a table with its text escaped, and its fractions in the format `numbers`."""
    cells = table.astype(object).map(
        lambda cell: (
            "-" if pd.isna(cell) else numbers.format(cell) if isinstance(cell, float) else cell
        )
    )
    return str(cells.to_html(border=0, index=index))


def embedded(content: bytes, kind: str) -> str:
    """Return a picture as an address that holds it."""
    return (
        f"data:image/{kind.replace('svg', 'svg+xml')};base64,{base64.b64encode(content).decode()}"
    )
