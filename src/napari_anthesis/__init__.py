"""Find and count flowers in drone mosaics and field photos.

Names load on first use, so importing the package brings in neither torch nor Qt.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari_anthesis.boxes import Boxes
    from napari_anthesis.datasets.convert import convert
    from napari_anthesis.datasets.reading import read_labels
    from napari_anthesis.datasets.slicing import slice_images
    from napari_anthesis.datasets.split import split
    from napari_anthesis.detection.detect import detect
    from napari_anthesis.ecology.calibration import ground_check
    from napari_anthesis.ecology.counts import count
    from napari_anthesis.ecology.dating import date_effect
    from napari_anthesis.ecology.density import density
    from napari_anthesis.ecology.season import season
    from napari_anthesis.errors import AnthesisError, Cancelled
    from napari_anthesis.evaluation.consensus import consensus
    from napari_anthesis.imagery.mosaic import Mosaic
    from napari_anthesis.imagery.opening import open_images, open_mosaic
    from napari_anthesis.phenology.seasons import flowering_curves
    from napari_anthesis.store.export import write_boxes
    from napari_anthesis.store.run import Run
    from napari_anthesis.store.survey import open_run
    from napari_anthesis.surveying.survey import survey
    from napari_anthesis.training.compare import compare
    from napari_anthesis.training.evaluate import evaluate
    from napari_anthesis.training.train import train
    from napari_anthesis.viewer.label_layers import layer_labels
    from napari_anthesis.viewer.plot_layers import layer_plots
    from napari_anthesis.viewer.show import show

from napari_anthesis.version import __version__

_HOMES = {
    "AnthesisError": "errors",
    "Boxes": "boxes",
    "Cancelled": "errors",
    "Mosaic": "imagery.mosaic",
    "Run": "store.run",
    "compare": "training.compare",
    "consensus": "evaluation.consensus",
    "convert": "datasets.convert",
    "count": "ecology.counts",
    "date_effect": "ecology.dating",
    "density": "ecology.density",
    "detect": "detection.detect",
    "evaluate": "training.evaluate",
    "flowering_curves": "phenology.seasons",
    "ground_check": "ecology.calibration",
    "layer_labels": "viewer.label_layers",
    "layer_plots": "viewer.plot_layers",
    "open_images": "imagery.opening",
    "open_mosaic": "imagery.opening",
    "open_run": "store.survey",
    "read_labels": "datasets.reading",
    "season": "ecology.season",
    "show": "viewer.show",
    "slice_images": "datasets.slicing",
    "split": "datasets.split",
    "survey": "surveying.survey",
    "train": "training.train",
    "write_boxes": "store.export",
}

__all__ = [
    "AnthesisError",
    "Boxes",
    "Cancelled",
    "Mosaic",
    "Run",
    "__version__",
    "compare",
    "consensus",
    "convert",
    "count",
    "date_effect",
    "density",
    "detect",
    "evaluate",
    "flowering_curves",
    "ground_check",
    "layer_labels",
    "layer_plots",
    "open_images",
    "open_mosaic",
    "open_run",
    "read_labels",
    "season",
    "show",
    "slice_images",
    "split",
    "survey",
    "train",
    "write_boxes",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
