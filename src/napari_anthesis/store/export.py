"""Write a run's boxes to any box file, or to a survey file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from napari_anthesis.errors import AnthesisError
from napari_anthesis.files import PathLike, check_writable
from napari_anthesis.formats.annotations import Annotations
from napari_anthesis.formats.box_files import output_format, write_box_file
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.store.database import SUFFIX
from napari_anthesis.store.run import Run
from napari_anthesis.store.survey import Survey


@runtime_checkable
class Labelled(Protocol):
    """What `read_labels` returns."""

    @property
    def annotations(self) -> Annotations:
        """The labels as box files hold them."""


def check_export(path: Path, images: Sequence[ImageInfo], format: str | None = None) -> None:
    """Refuse now an export that would fail after a long run."""
    if path.suffix.lower() != SUFFIX:
        output_format(path, images, format)


def write_boxes(run: Run | Labelled, path: PathLike, *, format: str | None = None) -> None:
    """Write every accepted box. The file is written whole or not at all.

    Parameters
    ----------
    run : Run or Dataset
    path : path
        Its extension chooses the format: ``.csv``, ``.json`` (COCO), ``.xml``
        (Pascal VOC), ``.txt`` (YOLO), ``.geojson``, ``.gpkg``, ``.shp`` or
        ``.anthesis``.
    format : str, optional
        ``points``, ``deepforest`` or ``napari`` for other columns in a CSV file.
        ``voc``, ``yolo``, ``labelme`` or ``cellcounter`` for a file of one image,
        or a new folder with a file for each.
    """
    target = Path(path).expanduser()
    if isinstance(run, Labelled):
        write_box_file(run.annotations, target, format)
    elif not isinstance(run, Run):
        raise AnthesisError(f"write_boxes needs a run or labels, not a {type(run).__name__}.")
    elif target.suffix.lower() == SUFFIX:
        check_writable(target)
        Survey(target).copy(run)
    else:
        write_box_file(run.now(), target, format)
