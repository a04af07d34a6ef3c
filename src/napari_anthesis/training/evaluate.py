"""Judge a model, or any program's predictions, against a labelled data set."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_anthesis.boxes import COLOUR_GROUPS, UNNAMED, Boxes, species_key
from napari_anthesis.datasets.dataset import Dataset
from napari_anthesis.datasets.reading import TESTING, read_dataset
from napari_anthesis.errors import AnthesisError, listed, nearest, warn
from napari_anthesis.evaluation.metrics import Scores, score
from napari_anthesis.files import PathLike, existing
from napari_anthesis.formats.annotations import Annotations
from napari_anthesis.formats.box_files import read_box_file
from napari_anthesis.progress import Progress, silent
from napari_anthesis.store.corrections import Corrections
from napari_anthesis.store.database import SUFFIX
from napari_anthesis.store.run import LOWEST_SCORE, Reading, Run
from napari_anthesis.store.survey import open_run

if TYPE_CHECKING:
    from napari_anthesis.models.model import Model


def evaluate(
    dataset: PathLike | Dataset,
    model: PathLike | Model | None = None,
    *,
    predictions: PathLike | Run | None = None,
    iou: float = 0.5,
    centre: float | None = None,
    ignore_species: bool = False,
    threshold: float | None = None,
    flower_size: str | float | None = None,
    image: Any = None,
    bands: str | Sequence[str] | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Scores:
    """Return precision, recall, F1, average precision and the count ratio.

    Parameters
    ----------
    dataset : path
        Labels of any format; of a split set ``test``, or else ``val``. Of a survey
        file, the checked areas.
    model : path or Model, optional
        Without a model or predictions, the starter.
    predictions : path or Run, optional
        A box file, a COCO results list or a survey file.
    iou : float
        The least overlap of a hit.
    centre : float, optional
        Match by centres within so many pixels instead, as clicked labels need.
    ignore_species : bool
        Always so for the starter's colour groups, and for boxes without names.
    threshold : float, optional
        By default the model's or the run's own; of a box file, every box counts.
    image : path, folder or list, optional
        The images, if they are not beside the labels.
    flower_size, bands, device, progress : optional
        As for `detect`.
    """
    if model is not None and predictions is not None:
        raise AnthesisError("Give a model or predictions, not both.")
    if not 0 < iou <= 1 or (centre is not None and not 0 < centre < math.inf):
        raise AnthesisError(
            "The IoU must be above 0 and at most 1, and the distance between centres above 0."
        )
    Reading(0).changed(threshold)
    labelled = (
        dataset if isinstance(dataset, Dataset) else read_dataset(dataset, TESTING, bands, image)
    )
    if predictions is None:
        predictions = search(
            labelled, model, flower_size=flower_size, device=device, progress=progress
        )
    source = "The run" if isinstance(predictions, Run) else existing(predictions)
    if not isinstance(source, str) and source.suffix.lower() == SUFFIX:
        predictions = open_run(source)
    if isinstance(predictions, Run):
        threshold = threshold or predictions.threshold
        # Without its corrections, which would be judged against themselves.
        species = predictions.method.species
        plain = replace(predictions, frozen=Corrections(species, np.arange(len(species))))
        found = Annotations(predictions.images, plain.at(LOWEST_SCORE).boxes)
    else:
        coco = labelled.source if labelled.source and labelled.source.is_file() else None
        found = read_box_file(existing(predictions), labelled.images, coco)
    boxes = labelled.on_checked_ground(found.placed_on(labelled.images, source)[0].boxes)
    labels = labelled.on_checked_ground(labelled.boxes)
    if centre is None and not (labels.sizes.all() and boxes.sizes.all()):
        raise AnthesisError(
            "Points have no area to overlap. Match them with --centre, such as --centre 10."
        )
    by_species = not ignore_species and _comparable(boxes, labels)
    return score(
        boxes,
        labels,
        threshold=threshold,
        iou=iou,
        within=centre,
        by_species=by_species,
        crowds=labelled.crowds,
    )


def search(dataset: Dataset, model: PathLike | Model | None, **options: Any) -> Run:
    """Run a model over the checked ground of a data set."""
    from napari_anthesis.detection.detect import detect

    regions = None
    if dataset.checked is not None:
        import shapely

        each = dataset.checked.by_image(len(dataset.mosaics))
        regions = [shapely.union_all(shapely.box(*areas.corners.T)) for areas in each]
    return detect(dataset.mosaics, model, region=regions, **options)


def _comparable(predictions: Boxes, labels: Boxes) -> bool:
    """Whether both sides name species; warn of names that only the labels have."""
    predicted, wanted = (set(map(species_key, b.names)) for b in (predictions, labels))
    colours = set(COLOUR_GROUPS)
    if (
        predicted <= {UNNAMED}
        or wanted <= {UNNAMED}
        or (predicted <= colours and not wanted <= colours and not predicted <= wanted)
    ):
        return False
    if missing := [
        n + nearest(n, predictions.names) for n in labels.names if species_key(n) not in predicted
    ]:
        warn(
            f"The predictions never name {listed(missing)}, so those labels all count as missed. "
            "To judge boxes alone, use --ignore-species."
        )
    return True
