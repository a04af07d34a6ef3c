"""Sample data for napari's File menu."""

from __future__ import annotations

from napari_anthesis.datasets.drawn.meadow import write_meadow
from napari_anthesis.files import own_folder
from napari_anthesis.imagery.opening import open_images
from napari_anthesis.viewer.image_layers import LayerData, layer_data


def drawn_meadow() -> list[LayerData]:
    """Return a drawn, georeferenced meadow; it is drawn once and then kept."""
    path = own_folder("samples") / "drawn-meadow.tif"
    if not path.exists():
        write_meadow(path)
    return layer_data(open_images(path))
