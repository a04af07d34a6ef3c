"""Plots in which users' names stay text."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib


@contextmanager
def plain_text() -> Iterator[None]:
    """Read no name as a formula, and leave the letters of an SVG to the browser's fonts."""
    style = {"svg.fonttype": "none", "svg.hashsalt": "anthesis", "text.parse_math": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        yield
