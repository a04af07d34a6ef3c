"""The Detect widget."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from napari_anthesis.boxes import Boxes
from napari_anthesis.errors import AnthesisError
from napari_anthesis.imagery.raster import Window
from napari_anthesis.progress import Step
from napari_anthesis.store.run import Planned, Run
from napari_anthesis.viewer.camera import visible_window
from napari_anthesis.viewer.flowers import Flowers
from napari_anthesis.viewer.show import overlay, overlay_of, survey_of
from napari_anthesis.widgets.controls import allow, button, label, row
from napari_anthesis.widgets.detect_form import DetectForm
from napari_anthesis.widgets.follower import Follower, open_widget
from napari_anthesis.widgets.jobs import in_worker
from napari_anthesis.widgets.panel import Panel
from napari_anthesis.widgets.results import Results
from napari_anthesis.widgets.worker import worker

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Image

_PREVIEW_SIDE = 6000
_DRAWING_SHARE = 0.02
"""While boxes stream in, so much of the time may go to showing them."""


class DetectWidget(Panel):
    """Open an image, find its flowers, and export counts and boxes."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.welcome = label("Open a mosaic, photos or a survey file to begin.")
        self.form = DetectForm(napari_viewer, self)
        self.preview = button(
            "Preview", "Try the settings on the ground in sight.", self.guarded(self._preview)
        )
        self.detect = button(
            "Detect",
            "Find the flowers. A run that was stopped goes on where it was.",
            self.guarded(self._detect),
        )
        self.stop = button("Cancel", "Stop. The tiles that are done are kept.", self.cancel)
        self.results = Results(self)
        self.review = button(
            "Correct these flowers…", "Open Review.", lambda: open_widget(napari_viewer, "Review")
        )
        self.counts = button(
            "Count in plots…", "Open Counts.", lambda: open_widget(napari_viewer, "Counts")
        )
        self.results.layout().addWidget(row(self.review, self.counts))
        for control in (
            self.welcome,
            self.form,
            row(self.preview, self.detect, self.stop),
            self.bar,
            self.status,
            self.notes,
            self.results,
        ):
            self.column.addWidget(control)
        self.column.addStretch()

        self._flowers: Flowers | None = None
        self._followed: Flowers | None = None
        self._waiting: list[Boxes] = []
        self._next_drawing = 0.0
        self._follower = Follower(
            self, napari_viewer, lambda: overlay_of(napari_viewer, self.form.layer)
        )
        self._follower.changed.connect(self._follow)
        self.form.image_changed.connect(self._follower.look)
        self.busy_changed.connect(self._enable)
        for field in (self.form.date, self.form.curves):
            field.editingFinished.connect(self.guarded(self.reread))
        self._follower.look()
        worker.start()

    def _follow(self) -> None:
        """Show the results that lie over the chosen image."""
        shown = self._follower.overlay
        self.results.follow(shown)
        if (flowers := shown.flowers if shown else None) is not self._followed:
            self._followed = flowers
            if shown is not None and self.job is None:
                self.form.show_run(shown.flowers.plan, shown.survey.path if shown.survey else None)
        self._enable()

    def _enable(self) -> None:
        obstacle = "Wait for the work that is running, or cancel it." if self.job else None
        self.welcome.setVisible(self.form.layer is None)
        self.form.setEnabled(obstacle is None)
        for control in (self.preview, self.detect):
            allow(
                control, obstacle or ("Open an image first." if self.form.layer is None else None)
            )
        allow(self.stop, None if self.job else "Nothing is running.")

    def reread(self) -> None:
        """Apply the date and curves to the flowers that are there; no model runs."""
        if self.results.overlay is not None:
            self.clear_notes()
            flowers = self.results.overlay.flowers
            reading = flowers.plan.reading.changed(None, *self.form.season())
            reading.check(flowers.plan.images, flowers.plan.method, flowers.corrections.model_names)
            flowers.read_as(reading)
            self.results.keep()

    def settings(self) -> dict[str, Any]:
        """Return what a survey takes from here: all that does not belong to one image."""
        chosen = self.form.arguments()
        shared = ("model", "flower_size", "phenology", "bands", "device")
        return {name: chosen[name] for name in shared} | {"threshold": self._threshold()}

    def _threshold(self) -> float | None:
        """Keep the threshold that is shown, if it is of the chosen model."""
        plan = self.results.overlay.flowers.plan if self.results.overlay else None
        return (
            plan.reading.threshold
            if plan and plan.method.model_name == self.form.model_name
            else None
        )

    def _preview(self) -> None:
        self.clear_notes()
        (mosaic,) = self.form.mosaics(only_shown=True)
        sight = visible_window(self.viewer, self.form.chosen_layer()).within(mosaic.bounds)
        if not sight.area:
            raise AnthesisError("None of the image is in sight. Move the view onto it.")
        x, y, half = (sight.x0 + sight.x1) // 2, (sight.y0 + sight.y1) // 2, _PREVIEW_SIDE // 2
        middle = sight.within(Window(x - half, y - half, x + half, y + half))
        if middle != sight:
            self.note("The view is very wide, so the preview covers only its middle.")
        self._run(self.form.arguments() | {"images": mosaic, "region": middle}, preview=True)

    def _detect(self) -> None:
        self.clear_notes()
        survey = survey_of(self.viewer, self.form.chosen_layer())
        self._run(
            self.form.arguments() | {"images": self.form.mosaics(), "survey": survey}, preview=False
        )

    def _run(self, arguments: dict[str, Any], *, preview: bool) -> None:
        layer = self.form.chosen_layer()
        arguments["threshold"] = self._threshold()
        self._flowers, self._waiting, self._next_drawing = None, [], 0
        job = self.start(in_worker("detect", **arguments), "Loading the model", self._finished)
        job.stepped.connect(self.guarded(lambda steps: self._take(steps, layer, preview)))
        for ending in (job.cancelled, job.failed):
            ending.connect(lambda *_: self._draw())

    def _take(self, steps: list[Step], layer: Image, preview: bool) -> None:
        for step in steps:
            if isinstance(step.result, Planned):
                self._flowers = Flowers(step.result, preview=preview)
                if layer in self.viewer.layers:
                    overlay(self.viewer, [layer], self._flowers)
                    for view in self._flowers.views:
                        view.reveal()
                self._follower.look()
            elif isinstance(step.result, Boxes):
                self._waiting.append(step.result)
        if self._waiting and (started := time.monotonic()) >= self._next_drawing:
            self._draw()
            self._next_drawing = started + max(1, (time.monotonic() - started) / _DRAWING_SHARE)

    def _draw(self, run: Run | None = None) -> None:
        waiting, self._waiting = self._waiting, []
        if self._flowers is not None:
            self._flowers.add(waiting, run)

    def _finished(self, run: Run) -> None:
        self._draw(run)
        self.results.keep()
        kept = f" The run is kept in {run.survey.path}" if run.survey.path else ""
        self.status.setText(f"Done on {run.method.device}.{kept}")
