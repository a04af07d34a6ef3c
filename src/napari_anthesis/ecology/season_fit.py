"""Fit a flowering curve, which may rise fast and fade slowly, to a few dated counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_anthesis.boxes import Array

EDGE = 0.1
"""The share of the peak at which a season has its onset and its end."""

_DRAWS, _MOVES = 600, 8
_HEATS = np.geomspace(1, 1e-7, 48)


@dataclass(frozen=True, eq=False)
class Fit:
    """Curves that the counts allow, as a (draws, 1) column of each value. Times are days.

    A curve is the bell ``exp(-|x| ** power)`` on a time axis that is stretched like a
    log-normal's, so that it takes `rise` days from its onset to its peak, and `fade` to its end.
    `floor` stands for false boxes, which are there in any season. `noise` is by what share
    counts scatter beyond Poisson's rule.
    """

    peak: Array
    rise: Array
    fade: Array
    power: Array
    height: Array
    floor: Array
    noise: Array

    def flowers(self, days: Array) -> Array:
        """Return each curve on some days, without the floor."""
        skew = self.fade / self.rise
        stretched = np.maximum(1 + (days - self.peak) / self.fade * (skew - 1), 1e-30)
        return self._bell(np.log(stretched) / np.log(skew))

    def _bell(self, x: Array) -> Array:
        return np.asarray(self.height * EDGE ** (np.abs(x) ** self.power))

    def measures(self) -> dict[str, Array]:
        """Return the median and the 95% limits of what is reported of a season."""
        x, skew = np.linspace(-2.5, 2.5, 51), self.fade / self.rise
        days = self.fade * (skew**x - 1) / (skew - 1)
        drawn = {
            "onset": self.peak - self.rise,
            "peak": self.peak,
            "end": self.peak + self.fade,
            "peak_count": self.height,
            "flower_days": np.asarray(np.trapezoid(self._bell(x), days))[:, None],
        }
        limits = np.quantile(np.hstack(list(drawn.values())), (0.5, 0.025, 0.975), axis=0)
        return dict(zip(drawn, limits.T, strict=True))

    def thinned(self, draws: int) -> Fit:
        """Keep only so many curves."""
        return Fit(*(column[:: _DRAWS // draws].copy() for column in vars(self).values()))


def fit_season(days: Array, counts: Array) -> Fit:
    """Draw from the posterior of the curve. The same counts always give the same draws."""
    first, span = days.min(), np.ptp(days)
    shortest = max(0.5 * np.median(np.diff(np.unique(days))), 0.02 * span)
    top, roots = counts.max(), np.sqrt(counts + 3 / 8)

    def curves(unit: Array) -> Fit:
        peak, rise, fade, power, height, floor, noise = unit.T[..., None]
        height = top * _between(height, 0.4, 3)
        return Fit(
            first + span * (1.5 * peak - 0.25),
            _between(rise, shortest, 1.2 * span),
            _between(fade, shortest, 1.8 * span),
            _between(power, 1.5, 3.2),
            height,
            0.2 * height * floor**4,
            _between(noise, 0.04, 0.6),
        )

    def log_likelihood(unit: Array) -> Array:
        fit = curves(unit)
        expected = fit.flowers(days) + fit.floor
        # Counts scatter by Poisson's rule and by a share, and no season has just this shape.
        variance = (1 + fit.noise**2 * (expected + 0.15 * fit.height)) / 4
        misses = (roots - np.sqrt(expected + 3 / 8)) ** 2
        return np.asarray(-0.5 * (misses / variance + np.log(variance)).sum(1))

    return curves(_posterior(log_likelihood, len(Fit.__annotations__)))


def _between(share: Array, low: float, high: float) -> Array:
    return np.asarray(low * (high / low) ** share)


def _posterior(log_likelihood: Callable[[Array], Array], dimensions: int) -> Array:
    """Sample the unit cube by sequential Monte Carlo, with moves by differential evolution."""
    rng = np.random.default_rng(0)
    points = rng.random((_DRAWS, dimensions))
    fits, cold = log_likelihood(points), 1.0
    while cold > 0:
        weights = np.exp(cold * _HEATS[:, None] * (fits - fits.max()))
        enough = weights.sum(1) ** 2 / (weights**2).sum(1) >= _DRAWS / 3
        step = int(enough.argmax()) if enough.any() else -1
        cold *= 1 - _HEATS[step]
        passed = np.cumsum(weights[step])
        kept = np.searchsorted(passed, (np.arange(_DRAWS) + 0.5) / _DRAWS * passed[-1])
        points, fits = points[kept], fits[kept]
        for _ in range(_MOVES * (1 if cold else 3)):
            one, other = points[rng.integers(_DRAWS, size=(2, _DRAWS))]
            reach = rng.uniform(0.1, 0.7, (_DRAWS, 1))
            tried = points + reach * (one - other) + 1e-4 * (rng.random(points.shape) - 0.5)
            inside = np.flatnonzero(((tried > 0) & (tried < 1)).all(1))
            new = log_likelihood(tried[inside])
            better = (1 - cold) * (new - fits[inside]) > -rng.exponential(size=len(inside))
            points[inside[better]], fits[inside[better]] = tried[inside[better]], new[better]
    return points
