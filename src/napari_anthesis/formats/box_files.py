"""Choose a box file's format by its name, and read or write it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from napari_anthesis.errors import AnthesisError
from napari_anthesis.files import check_writable, existing, files_in, written_whole
from napari_anthesis.formats import box_table, coco, voc, yolo
from napari_anthesis.formats.annotations import Annotations, BoxSource
from napari_anthesis.imagery.mosaic import ImageInfo

FORMATS = {
    ".csv": "csv",
    ".json": "coco",
    ".xml": "voc",
    ".txt": "yolo",
    ".geojson": "geojson",
    ".gpkg": "gpkg",
}
_PER_IMAGE = ("voc", "yolo")
_ON_A_MAP = ("geojson", "gpkg")


def output_format(path: Path, images: Sequence[ImageInfo], format: str | None = None) -> str:
    """Return the format to write, and refuse now what would fail after a long run."""
    by_name = FORMATS.get(path.suffix.lower())
    kind = format.strip().lower() if format else by_name
    if format and kind not in FORMATS.values():
        raise AnthesisError(
            f"There is no format '{format}'. Choose one of {', '.join(FORMATS.values())}."
        )
    if kind is None or (kind != by_name and (by_name or kind not in _PER_IMAGE)):
        raise AnthesisError(
            f"The name {path} does not tell the format. End it with {', '.join(FORMATS)} or "
            ".anthesis, "
            "or name a new folder and give the format voc or yolo."
        )
    if by_name in _PER_IMAGE and len(images) > 1:
        raise AnthesisError(
            f"{path} can hold one image, and there are {len(images)}. Name a new folder, and give "
            f"the format {kind}."
        )
    if by_name and path.is_dir():
        raise AnthesisError(f"{path} is a folder. Choose another name.")
    if not by_name and path.exists() and (path.is_file() or any(path.iterdir())):
        raise AnthesisError(
            f"{path} is already there, and is left as it is. Name a new or empty folder."
        )
    if kind in _ON_A_MAP:
        from napari_anthesis.formats.map_files import map_crs

        map_crs(images, geojson=kind == "geojson")
    check_writable(path)
    return kind


def write_box_file(source: BoxSource, path: Path, format: str | None = None) -> None:
    """Write every box of a source, whole or not at all."""
    kind = output_format(path, source.images, format)
    with written_whole(path) as draft:
        if kind in _ON_A_MAP:
            from napari_anthesis.formats.map_files import write_map

            write_map(source, draft, path, geojson=kind == "geojson")
        elif kind == "yolo":
            yolo.write_yolo(source, draft, path.parent)
        else:
            {"csv": box_table.write_csv, "coco": coco.write_coco, "voc": voc.write_voc}[kind](
                source, draft
            )


def read_box_file(
    path: Path, images: Sequence[ImageInfo], labels: Path | None = None
) -> Annotations:
    """Read any box file that belongs to `images`. A COCO results list needs its `labels` file."""
    kind = FORMATS.get(existing(path).suffix.lower())
    if path.is_dir():
        kind = (
            "voc"
            if any(not f.name.endswith(".aux.xml") for f in files_in(path, [".xml"]))
            else "yolo"
        )
    if kind is None:
        raise AnthesisError(
            f"{path} is not a box file. Give one that ends with {', '.join(FORMATS)}."
        )
    if kind in _ON_A_MAP:
        from napari_anthesis.formats.map_files import read_map

        return read_map(path, images)
    if kind == "yolo":
        return yolo.read_yolo(path, images)
    if kind == "coco":
        return coco.read_coco(path, labels)
    return box_table.read_csv(path) if kind == "csv" else voc.read_voc(path)
