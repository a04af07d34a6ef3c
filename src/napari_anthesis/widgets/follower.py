"""Keep a widget in step with the flowers that it is about."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_anthesis.errors import AnthesisError
from napari_anthesis.viewer.overlay import Overlay
from napari_anthesis.viewer.show import overlays

if TYPE_CHECKING:
    from napari import Viewer

_POLL_MS = 2000


class Follower(QObject):  # type: ignore[misc]
    """Follows an overlay, by default the selected layer's, and other windows' edits to it."""

    changed = Signal()

    def __init__(
        self, parent: QObject, viewer: Viewer, choose: Callable[[], Overlay | None] | None = None
    ) -> None:
        super().__init__(parent)
        self.overlay: Overlay | None = None
        self._viewer, self._choose = viewer, choose or self._selected
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self.look)
        self._poll = QTimer(self, interval=_POLL_MS, timeout=self._reload)
        self._poll.start()
        layers = viewer.layers
        for event in (
            layers.events.inserted,
            layers.events.removed,
            layers.selection.events.active,
        ):
            event.connect(self._look_soon)

    def look(self) -> None:
        """Take up the overlay that is to be followed now."""
        if (chosen := self._choose()) is not self.overlay:
            if self.overlay is not None:
                self.overlay.redrawn.disconnect(self._redrawn)
            if chosen is not None:
                chosen.redrawn.connect(self._redrawn)
            self.overlay = chosen
        self.changed.emit()

    def _selected(self) -> Overlay | None:
        views, active = overlays(self._viewer), self._viewer.layers.selection.active
        own = [view for view in views if active in (view.image, *view.layers)]
        return next(
            iter(own or [view for view in views if view is self.overlay] or views[-1:]), None
        )

    def _look_soon(self) -> None:
        with suppress(RuntimeError):  # Qt may already have deleted the widget.
            self._soon.start()

    def _redrawn(self) -> None:
        with suppress(RuntimeError):
            self.changed.emit()

    def _reload(self) -> None:
        if (
            self.overlay is not None
            and self.overlay.flowers.whole
            and not self.overlay.link.pressed
        ):
            with suppress(AnthesisError):
                self.overlay.flowers.reload()


def open_widget(viewer: Viewer, name: str) -> Any:
    """Bring one of this plugin's widgets to the front, as a tab beside the others."""
    dock, widget = viewer.window.add_plugin_dock_widget("napari-anthesis", name, tabify=True)
    dock.show()
    dock.raise_()
    return widget
