"""The species to label with."""

from __future__ import annotations

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_anthesis.errors import AnthesisError
from napari_anthesis.viewer.editor import Editor
from napari_anthesis.viewer.overlay import Overlay
from napari_anthesis.widgets.controls import button, row, stack
from napari_anthesis.widgets.panel import Panel
from napari_anthesis.widgets.species_table import SpeciesTable


class SpeciesList(QWidget):  # type: ignore[misc]
    """Chooses, adds, renames and merges species."""

    def __init__(self, panel: Panel, overlay: Callable[[], Overlay]) -> None:
        super().__init__()
        self._overlay = overlay
        self.table = SpeciesTable(numbered=True)
        self.table.setToolTip(
            "The species of new boxes, and of the selected ones. Keys 1 to 9 choose too."
        )
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.cellClicked.connect(panel.guarded(lambda line, _: self.choose(line)))
        self.name = QLineEdit(
            placeholderText="Name of a species",
            toolTip="A name to add, or to give to the chosen species.",
        )
        self.add = button("New", "Add a species of this name.", panel.guarded(self._add))
        self.rename = button(
            "Rename",
            "Give the chosen species this name. The name of another merges the two.",
            panel.guarded(self._rename),
        )
        stack(self, self.table, row(self.name, self.add, self.rename))

    def refresh(self, overlay: Overlay) -> None:
        """Show the species with their counts, and which one is chosen."""
        self.table.show_counts(overlay.flowers, overlay.number)
        self.table.selectRow(overlay.link.current(overlay.flowers.names))

    def choose(self, number: int) -> None:
        """Label with a species from now on, and give it to the selected boxes."""
        overlay = self._overlay()
        if number < len(overlay.flowers.names):
            overlay.link.species = overlay.flowers.names[number]
            if len(selected := overlay.link.selected):
                Editor(overlay.flowers).set_species(selected, number)
            overlay.refresh()

    def _add(self) -> None:
        overlay = self._overlay()
        self._label_with(overlay, Editor(overlay.flowers).add_species(self.name.text()))

    def _rename(self) -> None:
        overlay = self._overlay()
        if not (names := overlay.flowers.names):
            raise AnthesisError("There is no species yet. Type a name and press New.")
        old = names[overlay.link.current(names)]
        self._label_with(overlay, Editor(overlay.flowers).rename_species(old, self.name.text()))

    def _label_with(self, overlay: Overlay, number: int) -> None:
        overlay.link.species = overlay.flowers.names[number]
        self.name.clear()
        overlay.refresh()
