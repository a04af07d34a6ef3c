"""One scaling to 8 bits for a whole image of 16-bit or floating-point values."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.imagery.raster import Window

Bands = tuple[int, ...]

_SAMPLE_SIDE = 256
_ENOUGH_PIXELS = 2_000_000
_lock = threading.RLock()


class Exposure:
    """Finds, once, which value is white: 1, or the top of 8, 10, 12, 14 or 16 bits.

    The colours share one white. Each other band has its own, since leaves are
    far brighter in near-infrared.
    """

    def __init__(self) -> None:
        self._whites: dict[Bands, float] = {}

    def to_levels(
        self,
        values: Array,
        groups: Sequence[Bands],
        image: Window,
        sample: Callable[[Bands, Window], Array],
    ) -> Array:
        """Scale each band to 0 to 255, by the white of its group in windows that `sample` reads."""
        with _lock:
            for group in set(groups) - set(self._whites):
                whole_numbers = values.dtype.kind != "f"
                self._whites[group] = _white(
                    image, partial(sample, group), whole_numbers=whole_numbers
                )
        gains = [255 / self._whites[group] for group in groups]
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.multiply(
                values, gains if len(set(gains)) > 1 else gains[0], dtype=np.float32
            )
            scaled += 0.5
            return np.asarray(scaled.clip(0, 255, out=scaled).astype(np.uint8))


def _white(image: Window, sample: Callable[[Window], Array], *, whole_numbers: bool) -> float:
    across = -(-image.x1 // _SAMPLE_SIDE)
    down = -(-image.y1 // _SAMPLE_SIDE)
    found: list[Array] = []
    seen = 0
    for place in np.random.default_rng(0).permutation(across * down):
        y, x = (_SAMPLE_SIDE * n for n in divmod(int(place), across))
        values = sample(Window(x, y, x + _SAMPLE_SIDE, y + _SAMPLE_SIDE).within(image))
        # An unmarked black border says nothing about the range.
        found.append(values[values > 0].astype(np.float32))
        seen += len(found[-1])
        if seen >= _ENOUGH_PIXELS:
            break
    top = float(np.quantile(np.concatenate(found), 0.9999)) if seen else 1.0
    # Resampling and calibration overshoot a floating-point range a little.
    top /= 1 if whole_numbers else 1.9
    whites = (1.0, *(2.0**bits - 1 for bits in range(8, 34, 2)))
    return next((white for white in whites if top <= white), top)
