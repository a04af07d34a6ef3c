"""Judge the flowers that are shown against labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QDoubleSpinBox, QWidget

from napari_anthesis.datasets.dataset import Dataset
from napari_anthesis.datasets.reading import read_labels
from napari_anthesis.errors import AnthesisError
from napari_anthesis.evaluation.result import Evaluation
from napari_anthesis.formats.annotations import match_images
from napari_anthesis.training.evaluate import evaluate
from napari_anthesis.viewer.outcome_layers import show_outcome
from napari_anthesis.viewer.overlay import Overlay
from napari_anthesis.widgets.controls import PathField, allow, button, label, row, stack
from napari_anthesis.widgets.label_import import LABEL_FILES
from napari_anthesis.widgets.panel import Panel

if TYPE_CHECKING:
    from napari import Viewer

_FIGURES = 7
_FLATTERED = "Areas that the model learned from, or in which its boxes were kept, flatter it."


class EvaluationForm(QWidget):  # type: ignore[misc]
    """Shows hits, misses and false boxes as layers, and saves the report."""

    def __init__(self, viewer: Viewer, panel: Panel, overlay: Callable[[], Overlay | None]) -> None:
        super().__init__()
        self._viewer, self._panel, self._overlay = viewer, panel, overlay
        self.result: Evaluation | None = None
        self.labels = PathField(
            "The checked areas",
            "Complete labels of these images. Leave it empty for the checked areas.",
        )
        self.centre = QDoubleSpinBox(
            maximum=1000,
            decimals=0,
            prefix="Match centres within ",
            suffix=" px",
            specialValueText="Match boxes at IoU 0.5",
            toolTip="Raise this to match by centres, as clicked labels need.",
        )
        self.evaluate = button(
            "Evaluate",
            "Judge the model's own boxes, without your corrections.",
            panel.guarded(self._evaluate),
        )
        self.report = button(
            "Report…",
            "Save the tables, curves and worst mistakes as a web page.",
            panel.guarded(self._report),
        )
        self.figures = label()
        chooser = self.labels.chooser("File…", "Choose labels", LABEL_FILES)
        stack(
            self,
            row(self.labels, chooser),
            self.centre,
            row(self.evaluate, self.report),
            self.figures,
        )

    def refresh(self) -> None:
        """Allow what can be done now."""
        overlay, busy = (
            self._overlay(),
            "Wait for the work that is running." if self._panel.job else None,
        )
        allow(
            self.evaluate, busy or (None if overlay and overlay.flowers.whole else "Detect first.")
        )
        allow(self.report, busy or (None if self.result else "Evaluate first."))

    def _evaluate(self) -> None:
        self._panel.clear_notes()
        if (overlay := self._overlay()) is None:
            raise AnthesisError("Detect first.")
        run, mosaics, path = overlay.flowers.run.now(), overlay.mosaics(), self.labels.path
        centre, images = self.centre.value() or None, [view.image for view in overlay.flowers.views]

        def work() -> Evaluation:
            labels = read_labels(path, image=mosaics) if path else Dataset.of(run, mosaics)
            return evaluate(labels, predictions=run, centre=centre)

        def show(result: Evaluation) -> None:
            self.result = result
            figures = result.tables()["Figures"].iloc[0, :_FIGURES].round(3).items()
            shown = ", ".join(f"{name} {value:.10g}" for name, value in figures)
            self.figures.setText(f"{result.summary()[0]}\n{shown}")
            if not path:
                self._panel.note(_FLATTERED)
            for layer in overlay.layers:
                layer.visible = False
            show_outcome(self._viewer, images, result)
            judged = match_images([m.info for m in result.mosaics], run.images, "The labels")
            if overlay.number not in judged and judged[0] in overlay.numbers:
                overlay.look_at(judged[0], None)
            self.refresh()

        self._panel.start(lambda *_: work(), "Evaluating", show)

    def _report(self) -> None:
        if (result := self.result) is not None:
            kinds = {"Web page": ".html"}
            self._panel.save_as(
                "the report", "evaluation", kinds, lambda p, _: result.write_report(p)
            )
