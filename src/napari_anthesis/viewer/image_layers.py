"""Mosaics as napari's image layers, and where their pixels lie in the viewer's world."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_anthesis.boxes import Array
from napari_anthesis.files import common_place
from napari_anthesis.imagery.mosaic import Mosaic
from napari_anthesis.imagery.opening import LAYER_KEY, Shown
from napari_anthesis.imagery.pyramid import Pyramid
from napari_anthesis.imagery.raster import Window
from napari_anthesis.viewer.overviews import build_in_background

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Image

LayerData = tuple[Any, dict[str, Any], str]

RESULT = "anthesis_result"
"""In the metadata of a layer that shows a result."""

_CHUNK = 512
_STACKED_SIDE = 12_000


@dataclass(frozen=True)
class _Lazy:
    """What dask needs of an array."""

    shape: tuple[int, ...]
    read: Callable[[tuple[slice, ...]], Array]
    dtype = np.dtype(np.uint8)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, where: tuple[slice, ...]) -> Array:
        return self.read(where)

    def dask(self, chunks: tuple[int, ...]) -> Any:
        import dask.array as da  # It would take a third of the time to open a widget.

        return da.from_array(
            self,
            chunks,
            name=f"anthesis-{uuid.uuid4().hex}",
            meta=np.empty((0,) * self.ndim, np.uint8),
            getitem=_get,
            inline_array=False,
        )


def _get(array: _Lazy, where: tuple[slice, ...], *_: object, **__: object) -> Array:
    return array[where]


def layer_data(mosaics: Sequence[Mosaic]) -> list[LayerData]:
    """Return one stack for photos or frames, or a multiscale layer for each mosaic."""
    if len(mosaics) > 1 and all(max(m.bounds.shape) <= _STACKED_SIDE for m in mosaics):
        place = common_place({m.info.path for m in mosaics if m.info.path})
        name = place.name if place else mosaics[0].info.name
        data, settings, kind = _layer([_stack(mosaics)], mosaics, name)
        return [(data, settings | {"axis_labels": ("photo", "y", "x")}, kind)]
    return list(map(mosaic_layer, mosaics))


def mosaic_layer(mosaic: Mosaic, lead: int = 0) -> LayerData:
    """Return a multiscale layer, with so many axes of length 1 before its rows."""
    pyramid = Pyramid(mosaic)
    levels = [_level(pyramid, level)[(None,) * lead] for level in range(len(pyramid.windows))]
    if not pyramid.ready:
        build_in_background(pyramid)
    return _layer(levels, [mosaic], str(mosaic.info))


def users_layers(viewer: Viewer, kind: Any) -> list[Any]:
    """Return the layers of a kind that are not this plugin's results."""
    return [x for x in viewer.layers if isinstance(x, kind) and RESULT not in x.metadata]


def _layer(levels: list[Any], mosaics: Sequence[Mosaic], name: str) -> LayerData:
    settings = {
        "name": name,
        "rgb": True,
        "multiscale": len(levels) > 1,
        "cache": False,
        "contrast_limits": (0, 255),
        "metadata": {LAYER_KEY: Shown(mosaics, levels[0].name)},
    }
    return (levels if len(levels) > 1 else levels[0]), settings, "image"


def _level(pyramid: Pyramid, level: int) -> Any:
    def read(where: tuple[slice, ...]) -> Array:
        rows, columns, channels = where
        window = Window(columns.start, rows.start, columns.stop, rows.stop)
        return pyramid.read(level, window)[..., channels]

    return _Lazy((*pyramid.windows[level].shape, pyramid.channels), read).dask((_CHUNK, _CHUNK, -1))


def _stack(mosaics: Sequence[Mosaic]) -> Any:
    """Stack pictures from their top left corners."""
    height, width = np.max([mosaic.bounds.shape for mosaic in mosaics], axis=0).tolist()

    def read(where: tuple[slice, ...]) -> Array:
        mosaic = mosaics[where[0].start]
        pixels = mosaic.read(Window(0, 0, width, height), mosaic.colour_bands).pixels
        return np.asarray(pixels[None, *where[1:]])

    return _Lazy((len(mosaics), height, width, 3), read).dask((1, -1, -1, -1))


def shows(layer: Image, mosaics: Sequence[Mosaic]) -> bool:
    """Whether a layer was made from these mosaics, or from the same files."""
    shown = layer.metadata.get(LAYER_KEY)
    return isinstance(shown, Shown) and list(map(_source, shown.mosaics)) == list(
        map(_source, mosaics)
    )


def _source(mosaic: Mosaic) -> object:
    return (mosaic.info.path, mosaic.fingerprint()) if mosaic.info.path else mosaic.levels


def current_frame(layer: Image, point: Sequence[float]) -> int | None:
    """Return which of a layer's frames the viewer's sliders are at, if any."""
    stack = layer.level_shapes[0][: layer.ndim - 2]
    at = np.round(layer.world_to_data(point)[: len(stack)]).astype(int)
    if ((at < 0) | (at >= stack)).any():
        return None
    return int(np.ravel_multi_index(tuple(at), stack)) if len(stack) else 0


def plane_to_world(layer: Image) -> Array:
    """Return the 3 x 3 transform from an image's row and column to the world's last two axes."""
    lead = [0.0] * (layer.ndim - 2)
    origin, down, across = (
        np.array(layer.data_to_world([*lead, *p]))[-2:] for p in ((0, 0), (1, 0), (0, 1))
    )
    return np.vstack([np.column_stack([down - origin, across - origin, origin]), [0, 0, 1]])


def world_to_pixels(layer: Image, world: Array) -> Array:
    """Turn world coordinates into x and y, with pixel edges on whole numbers."""
    inverse = np.linalg.inv(plane_to_world(layer))
    return np.asarray((world[:, -2:] @ inverse[:2, :2].T + inverse[:2, 2])[:, ::-1] + 0.5)
