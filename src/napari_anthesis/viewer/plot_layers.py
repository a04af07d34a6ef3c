"""Plots that are drawn in a Shapes layer, and plots and densities as layers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import shapely

from napari_anthesis.ecology.density import Density, brightest
from napari_anthesis.ecology.plots import Placed, Plots
from napari_anthesis.errors import AnthesisError
from napari_anthesis.imagery.opening import layer_mosaics
from napari_anthesis.viewer.image_layers import RESULT, plane_to_world
from napari_anthesis.viewer.marks import outlines

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Image, Shapes

_MOST_SHOWN, _MOST_NAMED = 2000, 200


def layer_plots(layer: Shapes, image: Image) -> Plots:
    """Take the closed shapes of a layer as plots, for `count` and `survey`.

    They are named by the feature ``plot`` or ``name``, or else numbered in the order
    of drawing. Over a georeferenced image they are on the map, and fit other flights.
    """
    drawn = outlines(layer, image)
    column = next((c for c in layer.features if str(c).lower() in ("plot", "name")), None)
    given = layer.features[column].astype(object).fillna("").tolist() if column else []
    # napari gives a new shape the features of the one before it.
    names = [given[n] if given and given[n] not in ("", *given[:n]) else n + 1 for n in drawn]
    place = layer_mosaics(image)[0].info.georeference
    shapes = [shapely.Polygon(place.to_map(xy) if place else xy) for xy in drawn.values()]
    return Plots.of(names, shapes, crs=place and place.crs, on_map=place is not None)


def show_plots(viewer: Viewer, image: Image, placed: Placed) -> None:
    """Outline plots over an image, with their names."""
    if len(placed.shapes) > _MOST_SHOWN:
        raise AnthesisError(f"Only {_MOST_SHOWN:,} plots can be outlined. Look at the density.")
    parts, owners = shapely.get_parts(placed.shapes, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    paths = [shapely.get_coordinates(ring)[:, ::-1] - 0.5 for ring in rings]
    layer = _earlier(viewer, "plots")
    if layer is None:
        style = {"ndim": 2, "units": image.units[-2:], "opacity": 1}
        layer = viewer.add_shapes(name="plot outlines", metadata={RESULT: "plots"}, **style)
    layer.data, layer.affine, layer.visible = [], plane_to_world(image), True
    width = float(np.sqrt(np.median(shapely.area(placed.shapes)))) / 120
    layer.add_paths(paths, edge_color="cyan", edge_width=width)
    layer.features = {"plot": placed.plots.names[owners[part]]}
    named = len(paths) <= _MOST_NAMED
    layer.text = {"string": "plot", "color": "cyan", "size": 10, "visible": named}
    layer.editable = False


def show_density(viewer: Viewer, image: Image, density: Density, species: str | None) -> None:
    """Lay flowers per square metre over an image. The status bar gives a cell's value."""
    values = density.shown(species)
    origin, down, across = density.grid.to_pixels(np.array([(0.5, 0.5), (0.5, 1.5), (1.5, 0.5)]))
    to_image = np.eye(3)
    to_image[:2] = np.column_stack([down - origin, across - origin, origin - 0.5])[::-1]
    layer = _earlier(viewer, "density")
    if layer is None:
        style = {"colormap": "magma", "opacity": 0.6, "units": image.units[-2:]}
        layer = viewer.add_image(values, metadata={RESULT: "density"}, **style)
    layer.data, layer.affine, layer.visible = values, plane_to_world(image) @ to_image, True
    name = f"{species or 'flowers'} per {density.unit.replace('2', '²')}"
    layer.name = f"{name}, {density.grid.image.date}" if density.grid.image.date else name
    layer.contrast_limits = layer.contrast_limits_range = (0, brightest(values))


def _earlier(viewer: Viewer, kind: str) -> Image | Shapes | None:
    return next((x for x in viewer.layers if x.metadata.get(RESULT) == kind), None)
