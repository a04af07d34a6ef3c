"""Labelled images, from COCO and YOLO sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from napari_anthesis.boxes import Boxes
from napari_anthesis.errors import AnthesisError, listed, warn
from napari_anthesis.files import PathLike, existing, files_in
from napari_anthesis.formats.annotations import Annotations, match_images
from napari_anthesis.formats.coco import read_coco
from napari_anthesis.formats.yolo import SETTINGS, read_settings, read_yolo
from napari_anthesis.imagery.mosaic import ImageInfo, Mosaic
from napari_anthesis.imagery.opening import IMAGE_SUFFIXES, open_images

TRAINING = ("train",)
TESTING = ("test", "val", "valid")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images in which every flower is labelled, but for those inside `crowds`."""

    mosaics: tuple[Mosaic, ...]
    boxes: Boxes
    crowds: Boxes = field(default_factory=Boxes.labelled)
    source: Path | None = None

    @property
    def images(self) -> tuple[ImageInfo, ...]:
        """What is known of each image."""
        return tuple(mosaic.info for mosaic in self.mosaics)

    def subset(self, numbers: Sequence[int]) -> Dataset:
        """Return some of the images, with their labels."""
        index = np.full(len(self.mosaics), -1, np.int32)
        index[list(numbers)] = np.arange(len(numbers))
        mosaics = tuple(self.mosaics[n] for n in numbers)
        return replace(
            self, mosaics=mosaics, boxes=self.boxes.moved(index), crowds=self.crowds.moved(index)
        )


def read_dataset(
    path: PathLike, splits: Sequence[str] = TRAINING, bands: str | Sequence[str] | None = None
) -> Dataset:
    """Read a COCO file, a YOLO ``data.yaml``, or a folder of either kind.

    Of a set that is split, the first of `splits` that it has is read.
    """
    place = existing(path).absolute()
    settings = (
        next((f for name in SETTINGS if (f := place / name).is_file()), None)
        if place.is_dir()
        else None
    )
    if place.suffix.lower() in (".yaml", ".yml"):
        settings = place
    place = _named_folder(settings, splits) if settings else _split_folder(place, splits)
    cocos = (
        [place] if place.is_file() else [f for f in files_in(place, [".json"]) if _near(f, place)]
    )
    if len(cocos) > 1 and not settings:
        cocos = [f for split in splits for f in cocos if split in f.stem.lower()][:1] or cocos
    if len(cocos) > 1 and not settings:
        raise AnthesisError(
            f"{place} has several label files: {listed([f.name for f in cocos])}. Give the one to "
            "use."
        )
    if cocos and not settings:
        source, labels = cocos[0], read_coco(cocos[0])
        mosaics = _coco_images(source, labels, bands)
    else:
        source = _label_folder(place)
        mosaics = open_images(place, bands=bands)
        labels = read_yolo(source, [mosaic.info for mosaic in mosaics], settings)
    labels, covered = labels.placed_on([mosaic.info for mosaic in mosaics], source)
    if not covered.all():
        names = [
            str(mosaic.info) for mosaic, seen in zip(mosaics, covered, strict=True) if not seen
        ]
        warn(
            f"{listed(names)}: there is no label file, so nobody may have checked it, and it is "
            "left out. An empty label file says that there are no flowers."
        )
    return Dataset(tuple(mosaics), _sound(labels, source), labels.crowds, source).subset(
        np.flatnonzero(covered).tolist()
    )


def _near(file: Path, folder: Path) -> bool:
    return file.parent in (folder, folder / "annotations")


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
    parts = list(place.parts)
    if "images" in parts[-2:]:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    for folder in (Path(*parts), place):
        if folder.is_dir() and files_in(folder, [".txt"]):
            return folder
    raise AnthesisError(
        f"{place} holds neither a COCO .json file nor YOLO .txt labels. Give a labelled data set."
    )


def _coco_images(
    source: Path, labels: Annotations, bands: str | Sequence[str] | None
) -> list[Mosaic]:
    root = source.parent.parent if source.parent.name == "annotations" else source.parent
    files = files_in(root, IMAGE_SUFFIXES)
    on_disk = [ImageInfo(file.relative_to(root).as_posix(), path=file) for file in files]
    index = match_images([replace(image, frame=None) for image in labels.images], on_disk, source)
    if missing := [image.name for image, i in zip(labels.images, index, strict=True) if i < 0]:
        raise AnthesisError(
            f"{source} names {listed(missing)}, which is not in {root}. Put the images there."
        )
    return open_images([files[i] for i in index], bands=bands)


def _sound(labels: Annotations, source: Path) -> Boxes:
    """Name and drop the boxes that have no area inside their image."""
    boxes = labels.boxes
    sizes = np.array([(image.width, image.height) * 2 for image in labels.images])[boxes.images]
    inside = boxes.corners.clip(0, sizes)
    bad = np.asarray(~(inside[:, 2:] > inside[:, :2]).all(1))
    if bad.any():
        rows = zip(boxes.images[bad], boxes.corners[bad].round(1).tolist(), strict=True)
        names = [f"{labels.images[image]} {corners}" for image, corners in rows]
        warn(
            f"{source}: {bad.sum()} boxes have no area or lie outside their image, and are left "
            f"out: {listed(names)}."
        )
    return boxes[~bad]
