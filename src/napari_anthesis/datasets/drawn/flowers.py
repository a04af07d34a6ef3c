"""Drawn flowers: cups, bowls, daisies, stars, umbels, round heads, spikes and cottongrass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.datasets.drawn.canvas import Canvas, circle, colour, placed
from napari_anthesis.datasets.drawn.ground import blade

# Hue, saturation and value of each colour group.
_HSV_RANGES = (
    ((20, 260), (0, 0.1), (0.88, 1)),
    ((36, 62), (0.62, 1), (0.8, 1)),
    ((315, 378), (0.33, 0.95), (0.68, 1)),
    ((212, 298), (0.33, 0.85), (0.55, 1)),
)

Parts = list[tuple[Array, Array]]
"""Polygons within a radius of one, and their colours, from the bottom up."""

Form = Callable[[np.random.Generator, Array, Array], Parts]


def _petals(
    rng: np.random.Generator, ink: Array, n: int, outline: Array, reach: float = 1
) -> Parts:
    angles = np.arange(n) * 2 * np.pi / n + rng.normal(0, 0.5 / n, n) + rng.uniform(0, 6.3)
    petals = placed(outline, np.zeros(n), reach * rng.uniform(0.82, 1.05, n), angles)
    return [(petals, ink * rng.uniform(0.84, 1.06, (n, 1)))]


def _disc(radius: float, ink: Array, centre: complex = 0) -> Parts:
    return [(centre + circle()[None] * radius, ink)]


def _deeper(ink: Array, power: float) -> Array:
    return np.asarray(ink.max() * (ink / ink.max()) ** power)


def _cup(rng: np.random.Generator, ink: Array, eye: Array) -> Parts:
    n = int(rng.integers(4, 7))
    parts = _disc(0.7, ink * 0.9) + _petals(rng, ink, n, blade(rng.uniform(0.8, 1.25), 0.8))
    inner = _deeper(ink, rng.uniform(1, 1.7)) * rng.uniform(0.78, 1)
    parts += _petals(rng, inner, n, blade(1, 0.8), rng.uniform(0.35, 0.75))
    offset = complex(*rng.normal(0, 0.12, 2))
    return parts + (_disc(rng.uniform(0.08, 0.25), eye, offset) if rng.random() < 0.45 else [])


def _bowl(rng: np.random.Generator, ink: Array, eye: Array) -> Parts:
    """Draw a cup from the side: far petals, a dark hollow, and near petals in other light."""
    parts: Parts = []
    for reach, shade in (
        (1.75, rng.uniform(0.8, 1.02)),
        (rng.uniform(0.9, 1.5), rng.uniform(0.85, 1.08)),
    ):
        n = int(rng.integers(2, 5))
        angles = np.linspace(-1, 1, n) * rng.uniform(0.3, 0.75) + rng.normal(0, 0.1, n)
        outline = blade(rng.uniform(0.6, 0.95), 0.8)
        petals = placed(outline, np.full(n, -0.85), reach * rng.uniform(0.8, 1.05, n), angles)
        inks = [
            _deeper(ink, rng.uniform(0.7, 1.4)) * shade * rng.uniform(0.92, 1.05) for _ in range(n)
        ]
        if parts:
            hollow = circle().real * 0.25 + 1j * circle().imag * rng.uniform(0.2, 0.6) + 0.25
            parts.append((hollow[None], _deeper(ink, 1.5) * rng.uniform(0.55, 0.95)))
        parts.append((petals, np.array(inks)))
    return parts


def _daisy(rng: np.random.Generator, ink: Array, eye: Array) -> Parts:
    rays = _petals(rng, ink, int(rng.integers(11, 24)), blade(rng.uniform(0.2, 0.36), 0.6))
    return rays + _disc(rng.uniform(0.22, 0.42), eye)


def _star(rng: np.random.Generator, ink: Array, eye: Array) -> Parts:
    points = _petals(rng, ink, int(rng.integers(5, 8)), blade(rng.uniform(0.42, 0.7), 0.1))
    return points + _disc(rng.uniform(0.1, 0.22), eye)


def petalled(
    rng: np.random.Generator,
    ink: Array,
    eye: Array,
    *,
    petals: tuple[int, int],
    width: tuple[float, float],
    disc: tuple[float, float],
) -> Parts:
    """Draw petals around a disc, with each trait taken from its range."""
    ring = _petals(rng, ink, int(rng.integers(*petals)), blade(rng.uniform(*width), 0.7))
    return ring + _disc(rng.uniform(*disc), eye)


def _florets(rng: np.random.Generator, ink: Array, n: int, radius: float, shade: float) -> Parts:
    turn = np.arange(n)
    centres = np.sqrt((turn + 0.5) / n) * np.exp(2.4j * turn) * (1 - radius)
    centres += rng.normal(0, 0.04, n) + 1j * rng.normal(0, 0.04, n)
    dots = placed(circle(7), centres, radius * rng.uniform(0.8, 1.2, n), np.zeros(n))
    return [(dots, ink * rng.uniform(shade, 1.05, (n, 1)))]


def _umbel(rng: np.random.Generator, ink: Array, eye: Array) -> Parts:
    n = int(rng.integers(14, 45))
    return _florets(rng, ink, n, rng.uniform(0.72, 1) / np.sqrt(n), 0.85)


def _head(rng: np.random.Generator, ink: Array, eye: Array) -> Parts:
    return _disc(0.85, _deeper(ink, 1.3) * 0.8) + _florets(rng, ink, 30, 0.18, 0.78)


def _spike(rng: np.random.Generator, ink: Array, eye: Array) -> Parts:
    width = rng.uniform(0.5, 0.75)
    return [(p.real + 1j * p.imag * width, c) for p, c in _head(rng, ink, eye)]


def _tuft(rng: np.random.Generator, ink: Array, eye: Array) -> Parts:
    wind = rng.uniform(0, 0.5)
    hairs = _petals(rng, ink, 34, blade(0.2, 0, rng.uniform(-0.3, 0.3)))
    parts = hairs + _disc(rng.uniform(0.5, 0.75), ink * 1.04)
    return [(p + wind * np.abs(p) ** 2 - wind, c) for p, c in parts]


_FORMS: tuple[Form, ...] = (_cup, _bowl, _daisy, _star, _umbel, _head, _spike, _tuft)
_FORM_SHARES = (
    (0.12, 0.05, 0.25, 0.1, 0.17, 0.06, 0.03, 0.22),
    (0.3, 0.2, 0.18, 0.1, 0.08, 0.09, 0.05, 0),
    (0.3, 0.25, 0.08, 0.1, 0.04, 0.15, 0.08, 0),
    (0.22, 0.13, 0.13, 0.17, 0.03, 0.15, 0.17, 0),
)


@dataclass(frozen=True)
class Kind:
    """One kind of drawn flower."""

    group: int
    form: Form
    hsv: tuple[float, float, float]
    eye: Array
    size: float

    @classmethod
    def random(cls, rng: np.random.Generator, size: float) -> Kind:
        """Make up a kind whose flowers are about `size` px across."""
        group = int(rng.integers(4))
        hue, saturation, value = (rng.uniform(*span) for span in _HSV_RANGES[group])
        eye = colour(rng.uniform(38, 60), rng.uniform(0.6, 1), rng.uniform(0.7, 1))
        if group and rng.random() < 0.35:
            eye = colour(hue, 0.8, rng.uniform(0.15, 0.6))
        form = _FORMS[rng.choice(len(_FORMS), p=_FORM_SHARES[group])]
        return cls(group, form, (hue, saturation, value), eye, size)

    def bloom(self, canvas: Canvas, centre: complex, size: float, owner: int) -> None:
        """Paint one flower, tilted and turned at random."""
        rng = canvas.rng
        hue, saturation, value = self.hsv
        light = rng.uniform(0.93 if self.group == 0 else 0.82, 1.05)
        spread = 1.8 if self.group == 1 else 5
        ink = colour(
            hue + rng.normal(0, spread), saturation * rng.uniform(0.85, 1.12), value * light
        )
        tilt = 1 - 0.45 * rng.random() ** 2
        turn = size / 2 * np.exp(2j * np.pi * rng.random())
        crumple = rng.normal(0, 0.07, 3) + 1j * rng.normal(0, 0.07, 3)
        parts = []
        for flat, inks in self.form(rng, ink, self.eye):
            bent = (
                flat
                + crumple[0] * flat**2
                + crumple[1] * flat.conj() ** 2
                + crumple[2] * abs(flat) ** 2
            )
            parts.append((centre + (bent.real + 1j * bent.imag * tilt) * turn, inks))
        shadow = parts[0][0] + canvas.sun * size * rng.uniform(0.03, 0.12)
        canvas.paint(shadow, ink * 0.15, opacity=rng.uniform(0.05, 0.35), owner=None)
        for polygons, inks in parts:
            canvas.paint(polygons, inks, owner=owner)


MEADOW_KINDS = (
    Kind(0, _daisy, (60, 0.03, 1), colour(48, 0.9, 0.95), 16),
    Kind(1, _cup, (52, 0.95, 1), colour(45, 0.9, 0.8), 16),
    Kind(2, _head, (335, 0.6, 0.95), colour(335, 0.8, 0.5), 16),
    Kind(3, _star, (250, 0.6, 0.9), colour(55, 0.5, 1), 16),
)
"""One plain kind of each colour group."""
