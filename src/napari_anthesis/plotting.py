"""Plots in which users' names stay text."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.figure import Figure

from napari_anthesis.files import PathLike, output_named, written_whole


@contextmanager
def _plain_text() -> Iterator[None]:
    """Read no name as a formula, and leave the letters of an SVG to the browser's fonts."""
    style = {"svg.fonttype": "none", "svg.hashsalt": "anthesis", "text.parse_math": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        yield


def rendered(draw: Callable[[], Figure], kind: str, dpi: float = 110) -> bytes:
    """Make a figure, and return it as ``png`` or ``svg``."""
    with _plain_text():
        draw().savefig(file := io.BytesIO(), format=kind, dpi=dpi, metadata={"Date": None})
    return file.getvalue()


def save_png(draw: Callable[[], Figure], path: PathLike) -> None:
    """Make a figure, and write it whole."""
    with written_whole(output_named(path, ".png", "The plot")) as draft:
        draft.write_bytes(rendered(draw, "png", 150))
