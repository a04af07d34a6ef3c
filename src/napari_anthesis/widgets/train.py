"""The Train widget."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QDoubleSpinBox, QFormLayout

from napari_anthesis.datasets.dataset import Dataset
from napari_anthesis.errors import AnthesisError
from napari_anthesis.widgets.controls import allow, button, folded, label, menu, row
from napari_anthesis.widgets.curve import Curve
from napari_anthesis.widgets.detect import DetectWidget
from napari_anthesis.widgets.evaluation import EvaluationForm
from napari_anthesis.widgets.follower import Follower, open_widget
from napari_anthesis.widgets.jobs import in_worker
from napari_anthesis.widgets.panel import Panel
from napari_anthesis.widgets.settings import remember
from napari_anthesis.widgets.worker import worker

if TYPE_CHECKING:
    from napari import Viewer

_ARCHITECTURES = {
    "As the current model": None,
    "Fast": "fast",
    "Accurate": "accurate",
    "Tundra (published)": "tundra",
    "Faster R-CNN (published)": "fasterrcnn",
    "SSD (published)": "ssd",
}


class TrainWidget(Panel):
    """Train a model on the checked areas, and hand it to Detect."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.model: Path | None = None
        self._follower = Follower(self, napari_viewer)
        self.heading, self.verdict = label(), label()
        self.minutes = QDoubleSpinBox(
            minimum=0.05, maximum=1440, value=1, decimals=2, singleStep=0.5, suffix=" min"
        )
        self.minutes.setToolTip(
            "How long to train. A minute is a good start for Fast, and three for Accurate."
        )
        self.architecture = menu(
            "Fast is for flowers that stand out by colour. Accurate also tells texture, and is "
            "slower. The published ones are for comparison, and need a GPU or much more time.",
            *_ARCHITECTURES,
        )
        self.train = button(
            "Train",
            "Go on from Detect's model, with the checked areas only.",
            self.guarded(self._train),
        )
        self.stop = button(
            "Stop", "End the training now, and keep the best model so far.", self.cancel
        )
        self.curve = Curve()
        self.detect = button(
            "Detect with the new model",
            "Search the image again. Your corrections stay.",
            self._detect,
        )
        self.evaluation = EvaluationForm(napari_viewer, self, lambda: self._follower.overlay)
        remember(minutes=self.minutes, architecture=self.architecture)
        form = QFormLayout()
        form.addRow("Time", self.minutes)
        form.addRow("Network", self.architecture)
        self.column.addWidget(self.heading)
        self.column.addLayout(form)
        for control in (
            row(self.train, self.stop),
            self.bar,
            self.status,
            self.notes,
            self.curve,
            self.verdict,
            self.detect,
            folded("Evaluate against labels", self.evaluation),
        ):
            self.column.addWidget(control)
        self.column.addStretch()
        self._follower.changed.connect(self._refresh)
        self.busy_changed.connect(self._refresh)
        self._follower.look()
        worker.start()

    def _refresh(self) -> None:
        overlay = self._follower.overlay
        ready = (
            overlay is not None
            and overlay.flowers.whole
            and len(overlay.flowers.corrections.checked) > 0
        )
        first = "Only checked areas are learned from. In Review, correct one and mark it."
        self.heading.setText(overlay.flowers.describe_checked() if overlay and ready else first)
        allow(self.train, "A training is running." if self.job else None if ready else first)
        allow(self.stop, None if self.job else "Nothing is running.")
        allow(self.detect, None if self.model and not self.job else "Train a model first.")
        self.evaluation.refresh()

    def _train(self) -> None:
        self.clear_notes()
        if (overlay := self._follower.overlay) is None:
            raise AnthesisError("Open an image first.")
        run = overlay.flowers.run
        survey = run.survey.path or Path.home() / "flowers"
        files = (
            survey.with_name(f"{survey.stem}-model-{n}.safetensors") for n in itertools.count(1)
        )
        output = next(file for file in files if not file.exists())
        form = next(
            (
                w.form
                for w in self.viewer.window.dock_widgets.values()
                if isinstance(w, DetectWidget)
            ),
            None,
        )
        work = in_worker(
            "train",
            dataset=Dataset.of(run, overlay.mosaics(form.band_names if form else None)),
            output=output,
            minutes=self.minutes.value(),
            architecture=_ARCHITECTURES[self.architecture.currentText()],
            start=form.model.path if form else None,
            phenology=(form.season()[1] or None) if form else None,
            device=form.device.currentText() if form else "auto",
        )
        self.curve.clear()
        self.verdict.clear()
        self.start(work, "Preparing", lambda card: self._trained(card, output)).stepped.connect(
            self.curve.add
        )

    def _trained(self, card: dict[str, Any], path: Path) -> None:
        self.model = path
        self.status.setText(f"Saved as {path}, and chosen in Detect.")
        self.verdict.setText(card["verdict"])
        form = open_widget(self.viewer, "Detect").form
        form.model.setText(str(path))
        form.flower_size.setText(card["flower_size"])
        open_widget(self.viewer, "Train")
        self._refresh()

    def _detect(self) -> None:
        open_widget(self.viewer, "Detect").detect.click()
