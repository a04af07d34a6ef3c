"""What a model knows of the calendar, in a form that needs no torch."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.phenology.curves import DAYS, Curves, curves_for, days_of

FLOOR = 0.05
"""A species' weight out of season, so a date overturns odds of 20 to 1 at most."""


@dataclass(frozen=True)
class Fusion:
    """A model's own curves, and how it uses the date.

    Attributes
    ----------
    curves : dict
        The curves that it was trained with.
    strengths, scales : list of float
        For each species, the power and the factor that it learned for its curve; or empty.
    decides : bool
        Whether the date goes into the network, and so has a say in whether a flower is there.
    """

    curves: dict[str, list[float]] = field(repr=False)
    strengths: list[float] = field(default_factory=list)
    scales: list[float] = field(default_factory=list)
    decides: bool = False

    def __post_init__(self) -> None:
        for curve in self.arrays.values():
            if curve.shape != (DAYS,) or not ((curve >= 0) & (curve <= 1)).all():
                raise ValueError("one of its flowering curves is damaged")

    @property
    def arrays(self) -> Curves:
        """The curves as other code takes them."""
        return {name: np.array(curve, float) for name, curve in self.curves.items()}


def plain_curves(curves: Curves) -> dict[str, list[float]]:
    """Return curves as files keep them."""
    return {name: np.clip(curve, 0, 1).round(6).tolist() for name, curve in curves.items()}


def flowering(curves: Curves, species: Sequence[str], dates: Sequence[dt.date | None]) -> Array:
    """Return each species' flowering on each date; NaN without a curve or a date."""
    days = days_of(dates)
    values = np.full((len(dates), len(species)), np.nan)
    for column, curve in enumerate(curves_for(curves, species)):
        if curve is not None:
            values[days > 0, column] = curve[days[days > 0] - 1]
    return values


def season_weights(flowering: Any, strengths: Any = 1, scales: Any = 1) -> Any:
    """Turn flowering into weights, in NumPy or in torch."""
    return FLOOR + (1 - FLOOR) * scales * flowering**strengths


def fused(probabilities: Any, weights: Any, known: Any) -> Any:
    """Let the species whose weights are `known` share out their probability anew.

    The others keep their own. It works in NumPy and in torch, on one row a flower.
    """
    weighted = probabilities * weights * known
    share = (probabilities * known).sum(1) / (weighted.sum(1) + 1e-30)
    return weighted * share[:, None] + probabilities * ~known
