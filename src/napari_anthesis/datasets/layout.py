"""Where the labels of each part of a data set are, however it is laid out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_anthesis.datasets.image_table import NAME
from napari_anthesis.errors import AnthesisError, listed
from napari_anthesis.files import PathLike, existing, files_in
from napari_anthesis.formats.box_files import per_image_files
from napari_anthesis.formats.yolo import SETTINGS, read_settings

TRAINING = ("train",)
VALIDATION = ("val", "valid")
TESTING = ("test", *VALIDATION)


def is_split(path: PathLike) -> bool:
    """Whether a data set has other labels for testing than for training."""
    return part_labels(path, TESTING) not in (None, part_labels(path, TRAINING))


def part_labels(path: PathLike, splits: Sequence[str]) -> Path | None:
    """Return the labels of a part of a set, if it has that part."""
    place = existing(path).absolute()
    with suppress(AnthesisError):
        return located(place, splits)[1]
    return None


def located(
    place: Path, splits: Sequence[str], *, descend: bool = True
) -> tuple[Path, Path, Path | None]:
    """Return the place of a part of a set, its labels, and its YOLO settings if any."""
    settings = next((f for name in SETTINGS if (f := place / name).is_file()), None)
    if place.suffix.lower() in (".yaml", ".yml"):
        settings, place = place, place.parent
    if splits and descend:
        place = _named_folder(settings, splits) if settings else _split_folder(place, splits)
    source = (
        _label_folder(place) if settings else place if place.is_file() else _source(place, splits)
    )
    return place, source, settings


def _source(folder: Path, splits: Sequence[str]) -> Path:
    """Return a folder's one label file, or the folder that has one for each image."""
    if per_image_files(folder):
        return folder
    cocos = [f for f in files_in(folder, [".json"]) if f.parent in (folder, folder / "annotations")]
    cocos = [f for split in splits for f in cocos if split in f.stem.lower()][:1] or cocos
    if not cocos and not files_in(_label_folder(folder), [".txt"]):
        cocos = files_in(folder, (".json", ".csv", ".geojson", ".gpkg", ".shp"))
        cocos = [file for file in cocos if file.name.lower() != NAME]
        if not cocos:
            raise AnthesisError(
                f"{folder} holds no label files. Give a labelled data set, such as COCO or YOLO."
            )
    if len(cocos) > 1:
        raise AnthesisError(
            f"{folder} has several label files: "
            f"{listed([f.relative_to(folder).as_posix() for f in cocos])}. Give the one to use."
        )
    return cocos[0] if cocos else _label_folder(folder)


def _split_folder(place: Path, splits: Sequence[str]) -> Path:
    for parent in (place, place / "images"):
        present = [split for split in (*TRAINING, *TESTING) if (parent / split).is_dir()]
        if wanted := [split for split in splits if split in present]:
            return place if (place / "annotations").is_dir() else parent / wanted[0]
        if present:
            raise AnthesisError(
                f"{parent} has no folder {' or '.join(splits)}. To use {present[0]}, give "
                f"{parent / present[0]}."
            )
    return place


def _named_folder(settings: Path, splits: Sequence[str]) -> Path:
    """Find the images of a split. Roboflow writes ``../train/images`` for ``train/images``."""
    content = read_settings(settings)
    for split in splits:
        if isinstance(named := content.get(split), str):
            roots = (settings.parent / str(content.get("path") or ""), settings.parent)
            choices = [root / name for name in (named.removeprefix("../"), named) for root in roots]
            if found := next(filter(Path.is_dir, choices), None):
                return found
    raise AnthesisError(
        f"{settings} names no folder of images for {' or '.join(splits)} that is there. Correct "
        "it, or give the folder itself."
    )


def _label_folder(place: Path) -> Path:
    """Return YOLO's folder of labels for a folder of images."""
    parts = list(place.parts)
    if "images" in parts[-2:]:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts) if Path(*parts).is_dir() else place
