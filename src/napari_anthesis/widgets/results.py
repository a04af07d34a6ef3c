"""The threshold, the live counts and the exports."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import (
    QLabel,
    QSlider,
    QWidget,
)

import napari_anthesis as na
from napari_anthesis.store.reading import LOWEST_SCORE
from napari_anthesis.store.run import Run
from napari_anthesis.viewer.overlay import Overlay
from napari_anthesis.widgets.controls import allow, button, label, row, stack
from napari_anthesis.widgets.panel import Panel
from napari_anthesis.widgets.species_table import SpeciesTable

COUNT_KINDS = {"Count table": ".csv", "GeoPackage": ".gpkg"}

_FOLDERS = {"Pascal VOC, in a new folder": "voc", "YOLO, in a new folder": "yolo"}
_BOX_KINDS = {
    "Box table": ".csv",
    "GeoPackage": ".gpkg",
    "GeoJSON": ".geojson",
    "Shapefile": ".shp",
    "COCO": ".json",
} | dict.fromkeys(_FOLDERS, "")
_TICKS = 100


class Results(QWidget):  # type: ignore[misc]
    """Shows and changes how one overlay's flowers are read."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._panel = panel
        self.overlay: Overlay | None = None
        self.method = label()
        self.slider = QSlider(
            Qt.Orientation.Horizontal, minimum=round(LOWEST_SCORE * _TICKS), maximum=_TICKS
        )
        self.slider.setToolTip(
            "The least score of a flower. Lower finds more, and more that are none."
        )
        self.value = QLabel()
        self.heading = label()
        self.table = SpeciesTable()
        self.table.setToolTip("Every accepted flower in the image, in sight or not.")
        self.export_counts = button(
            "Export counts…",
            "Write a table of counts, areas and flowers per m².",
            panel.guarded(self._export_counts),
        )
        self.export_boxes = button(
            "Export boxes…", "Write every accepted box.", panel.guarded(self._export_boxes)
        )
        threshold = row(QLabel("Threshold"), self.slider, self.value)
        for place in (0, 2):
            threshold.layout().setStretch(place, 0)
        stack(
            self,
            self.method,
            threshold,
            self.heading,
            self.table,
            row(self.export_counts, self.export_boxes),
        )
        # A drag sends more values than a large run can be redrawn for; only the newest is used.
        self._moved = QTimer(self, singleShot=True, interval=0, timeout=self._take_threshold)
        self._rested = QTimer(
            self, singleShot=True, interval=1000, timeout=panel.guarded(self.keep)
        )
        self.slider.valueChanged.connect(lambda _: self._moved.start())
        panel.busy_changed.connect(self.refresh)
        self.refresh()

    def follow(self, overlay: Overlay | None) -> None:
        """Show this overlay's flowers from now on."""
        if overlay is not self.overlay and self._rested.isActive():
            self._panel.guarded(self.keep)()
        self.overlay = overlay
        self.refresh()

    def keep(self) -> None:
        """Save the threshold, date and curves in the survey file."""
        self._rested.stop()
        if self.overlay is not None and self.overlay.flowers.whole:
            run = self.overlay.flowers.run
            run.survey.keep_reading(run)

    def refresh(self) -> None:
        """Bring the counts and the buttons up to date."""
        self.setVisible(self.overlay is not None)
        if self.overlay is None:
            return
        flowers, number = self.overlay.flowers, self.overlay.number
        plan = flowers.plan
        sizing = plan.method.sizing(plan.searched[number or 0].flower_px)
        self.method.setText(f"{sizing}. {plan.method.note}".strip())
        if not self._moved.isActive():
            self.slider.blockSignals(True)
            self.slider.setValue(round(plan.reading.threshold * _TICKS))
            self.slider.blockSignals(False)
        self.value.setText(f"{plan.reading.threshold:.3g}")
        self.heading.setText(flowers.describe(number))
        self.table.show_counts(flowers, number)
        obstacle = (
            "Wait for the work that is running."
            if self._panel.job
            else None
            if flowers.whole
            else "Only a finished run can be exported. Press Detect."
        )
        for control in (self.export_counts, self.export_boxes):
            allow(control, obstacle)

    def _take_threshold(self) -> None:
        if self.overlay is not None:
            flowers = self.overlay.flowers
            flowers.read_as(flowers.plan.reading.changed(self.slider.value() / _TICKS))
            self._rested.start()

    def _export_counts(self) -> None:
        self._export("counts", COUNT_KINDS, lambda run, path, _: na.count(run).save(path))

    def _export_boxes(self) -> None:
        def write(run: Run, path: Path, kind: str) -> None:
            na.write_boxes(run, path, format=_FOLDERS.get(kind))

        self._export("boxes", _BOX_KINDS, write)

    def _export(
        self, what: str, kinds: Mapping[str, str], write: Callable[[Run, Path, str], None]
    ) -> None:
        assert self.overlay is not None
        self._panel.clear_notes()
        run = self.overlay.flowers.run.now()
        self._panel.save_as(f"the {what}", self.overlay.beside(what), kinds, partial(write, run))
