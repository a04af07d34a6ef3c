"""The threshold, the live counts and the exports."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import (
    QFileDialog,
    QLabel,
    QSlider,
    QWidget,
)

import napari_anthesis as na
from napari_anthesis.files import check_counts_file
from napari_anthesis.store.reading import LOWEST_SCORE
from napari_anthesis.store.run import Run
from napari_anthesis.viewer.overlay import Overlay
from napari_anthesis.widgets.controls import Panel, allow, button, label, row, stack
from napari_anthesis.widgets.species_table import SpeciesTable

_COUNTS = {"Count table (*.csv)": (".csv", None)}
_BOXES: dict[str, tuple[str, str | None]] = {
    "Box table (*.csv)": (".csv", None),
    "GeoPackage (*.gpkg)": (".gpkg", None),
    "GeoJSON (*.geojson)": (".geojson", None),
    "Shapefile (*.shp)": (".shp", None),
    "COCO (*.json)": (".json", None),
    "Pascal VOC, in a new folder (*)": ("", "voc"),
    "YOLO, in a new folder (*)": ("", "yolo"),
}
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
        def write(run: Run, path: Path, _: str | None) -> None:
            check_counts_file(path, [])
            na.count(run).to_csv(path)

        self._export("counts", _COUNTS, write)

    def _export_boxes(self) -> None:
        self._export(
            "boxes", _BOXES, lambda run, path, kind: na.write_boxes(run, path, format=kind)
        )

    def _export(
        self,
        what: str,
        kinds: Mapping[str, tuple[str, str | None]],
        write: Callable[[Run, Path, str | None], None],
    ) -> None:
        assert self.overlay is not None
        self._panel.clear_notes()
        run = self.overlay.flowers.run.now()
        folder = run.images[0].path.parent if run.images[0].path else Path.home()
        dialog = QFileDialog(self, f"Export {what}", str(folder), ";;".join(kinds))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        # The dialog adds the extension itself, so that it asks before any file is replaced.
        dialog.setDefaultSuffix(".csv")
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind][0]))
        dialog.selectFile(f"{Path(self.overlay.image.name).stem}-{what}")
        if dialog.exec():
            path, kind = Path(dialog.selectedFiles()[0]), kinds[dialog.selectedNameFilter()][1]
            self._panel.start(
                lambda *_: write(run, path, kind),
                f"Writing {path.name}",
                lambda _: self._panel.status.setText(f"Wrote {path}"),
            )
        dialog.deleteLater()
