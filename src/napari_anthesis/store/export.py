"""Write a run's boxes to any box file, or to a survey file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from napari_anthesis.errors import AnthesisError
from napari_anthesis.files import PathLike, check_writable
from napari_anthesis.formats.box_files import output_format, write_box_file
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.store.database import SUFFIX
from napari_anthesis.store.run import Run
from napari_anthesis.store.survey import Survey


def check_export(path: Path, images: Sequence[ImageInfo], format: str | None = None) -> None:
    """Refuse now an export that would fail after a long run."""
    if path.suffix.lower() != SUFFIX:
        output_format(path, images, format)


def write_boxes(run: Run, path: PathLike, *, format: str | None = None) -> None:
    """Write every accepted box. The file is written whole or not at all.

    Parameters
    ----------
    run : Run
    path : path
        Its extension chooses the format: ``.csv``, ``.json`` (COCO), ``.xml``
        (Pascal VOC), ``.txt`` (YOLO), ``.geojson``, ``.gpkg`` or ``.anthesis``.
    format : {"voc", "yolo"}, optional
        Write a new folder at `path`, with one file for each image.
    """
    if not isinstance(run, Run):
        raise AnthesisError(
            f"write_boxes needs the run that detect returns, not a {type(run).__name__}."
        )
    target = Path(path).expanduser()
    if target.suffix.lower() == SUFFIX:
        check_writable(target)
        Survey(target).copy(run)
    else:
        write_box_file(run, target, format)
