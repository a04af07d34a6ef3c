"""What the canvas shows of an image, and moving it there."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from napari_anthesis.imagery.raster import Window
from napari_anthesis.viewer.image_layers import world_to_pixels

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Image


def visible_window(viewer: Viewer, layer: Image) -> Window:
    """Return the pixels of an image layer that the canvas spans, which may reach outside it."""
    height, width = layer.level_shapes[0][layer.ndim - 2 : layer.ndim].tolist()
    shown, plane = list(viewer.dims.displayed), [viewer.dims.ndim - 2, viewer.dims.ndim - 1]
    if sorted(shown) != plane:
        return Window(0, 0, width, height)
    camera = viewer.scene.camera
    half = np.array(viewer.canvas.size) / camera.zoom / 2
    corners = np.array(camera.center[-2:]) + half * [(-1, -1), (-1, 1), (1, 1), (1, -1)]
    pixels = world_to_pixels(layer, corners if shown == plane else corners[:, ::-1])
    return Window(
        *np.floor(pixels.min(0)).astype(int).tolist(), *np.ceil(pixels.max(0)).astype(int).tolist()
    )


def go_to(viewer: Viewer, layer: Image, frame: int, window: Window) -> None:
    """Show a window of one frame as large as the canvas allows."""
    stack = np.unravel_index(frame, layer.level_shapes[0][: layer.ndim - 2])
    corners = [(y - 0.5, x - 0.5) for y in window[1::2] for x in window[::2]]
    world = np.array([layer.data_to_world([*stack, *corner]) for corner in corners])
    for axis, value in enumerate(world[0, :-2], viewer.dims.ndim - layer.ndim):
        viewer.dims.set_point(axis, value)
    plane = (
        world[:, -2:] if viewer.dims.displayed[-1] > viewer.dims.displayed[-2] else world[:, :-3:-1]
    )
    camera = viewer.scene.camera
    camera.zoom = float(np.min(np.array(viewer.canvas.size) / np.ptp(plane, axis=0)))
    camera.center = (0, *plane.mean(0))
