"""Build a mosaic's pyramid while the viewer goes on."""

from __future__ import annotations

from collections.abc import Iterator

import napari
from napari.utils.notifications import show_warning

from napari_anthesis.errors import AnthesisError
from napari_anthesis.imagery.opening import LAYER_KEY
from napari_anthesis.imagery.pyramid import Pyramid

_STEPS = 100


def build_in_background(pyramid: Pyramid) -> None:
    """Show the work in napari's activity bar, and redraw when it is done.

    Without a window there is nothing to keep alive, so it is done at once.
    """
    viewer = napari.current_viewer()
    if viewer is None:
        for _ in pyramid.build():
            pass
        return
    from napari.qt.threading import create_worker

    def work() -> Iterator[None]:
        reported = 0
        try:
            for share in pyramid.build():
                while reported < int(share * _STEPS):
                    reported += 1
                    yield
        except AnthesisError as error:
            show_warning(f"{pyramid.mosaic.info} can be seen only when zoomed in. {error}")

    def redraw() -> None:
        for layer in viewer.layers:
            shown = layer.metadata.get(LAYER_KEY)
            if shown is not None and pyramid.mosaic in shown.mosaics:
                layer.data = layer.data  # A mere refresh keeps napari's copy of the top level.

    description = f"Preparing to zoom out of {pyramid.mosaic.info}"
    create_worker(
        work, _connect={"returned": redraw}, _progress={"total": _STEPS, "desc": description}
    )
