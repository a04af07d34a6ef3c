"""Labelled images, and the ground in them that somebody checked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.errors import AnthesisError
from napari_anthesis.formats.annotations import Annotations, match_images
from napari_anthesis.imagery.mosaic import ImageInfo, Mosaic
from napari_anthesis.imagery.raster import Window
from napari_anthesis.store.corrections import in_areas
from napari_anthesis.store.run import Run

_MOST_ASSUMED_CHECKED = 180_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labels with their images.

    Attributes
    ----------
    mosaics : tuple of Mosaic
    boxes : Boxes
        The labels. One without width and height is a clicked point.
    crowds : Boxes
        Groups of flowers that were not told apart.
    checked : Boxes or None
        The areas in which every flower is labelled; None is all of every image.
    groups : mapping
        By image name, what images that a split must keep together have in common.
    """

    mosaics: tuple[Mosaic, ...]
    boxes: Boxes
    crowds: Boxes = field(default_factory=Boxes.labelled)
    checked: Boxes | None = None
    source: Path | None = None
    groups: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run, mosaics: Sequence[Mosaic]) -> Dataset:
        """Take the checked areas of a run, whose images are `mosaics`, and the flowers there.

        The cells of an audit are cut out, since they are to judge any model.
        """
        now = run.corrections
        parts = [
            (image, part)
            for image, corners in zip(now.checked.images, now.checked.corners, strict=True)
            for part in _outside(corners, now.audited.corners[now.audited.images == image])
        ]
        checked = Boxes.labelled([part for _, part in parts], images=[n for n, _ in parts])
        if not len(checked):
            raise AnthesisError(
                "No area is checked yet, so there is nothing to learn from. In Review, correct a "
                "small area and mark it as checked."
            )
        for mosaic, image in zip(mosaics, run.images, strict=True):
            if mosaic.bounds != (0, 0, image.width, image.height):
                raise AnthesisError(
                    f"{image} no longer has the size at which it was checked. Put the original "
                    "back."
                )
        whole = cls(tuple(mosaics), now.flowers, checked=checked, source=run.survey.path)
        return whole.subset(np.unique(checked.images).tolist())

    @property
    def images(self) -> tuple[ImageInfo, ...]:
        """What is known of each image."""
        return tuple(mosaic.info for mosaic in self.mosaics)

    @property
    def annotations(self) -> Annotations:
        """The labels as box files hold them."""
        return Annotations(self.images, self.boxes, self.crowds, points=True)

    def subset(self, numbers: Sequence[int]) -> Dataset:
        """Return some of the images, with their labels."""
        return replace(
            self,
            mosaics=tuple(self.mosaics[n] for n in numbers),
            boxes=self.boxes.in_images(numbers),
            crowds=self.crowds.in_images(numbers),
            checked=None if self.checked is None else self.checked.in_images(numbers),
        )

    def among(self, mosaics: Sequence[Mosaic]) -> Dataset:
        """Return the labels on a longer list of images, with only their own counted as checked."""
        index = match_images(self.images, [mosaic.info for mosaic in mosaics], self.source)
        checked = (
            Boxes.labelled([m.bounds for m in self.mosaics], images=np.arange(len(index)))
            if self.checked is None
            else self.checked
        )
        boxes, crowds, checked = (b.moved(index) for b in (self.boxes, self.crowds, checked))
        return Dataset(tuple(mosaics), boxes, crowds, checked, self.source)

    def on_checked_ground(self, boxes: Boxes) -> Boxes:
        """Return those of some boxes that can be judged."""
        return boxes if self.checked is None else boxes[in_areas(boxes, self.checked)]

    def areas(self) -> Iterator[tuple[int, Window]]:
        """Yield the checked ground as windows that do not overlap, each with its image."""
        if self.checked is None:
            for number, mosaic in enumerate(self.mosaics):
                if mosaic.bounds.area > _MOST_ASSUMED_CHECKED:
                    raise AnthesisError(
                        f"{mosaic.info} is too large to assume that every flower in it is "
                        "labelled. "
                        "In Review, take the labels, mark the complete areas as checked, and use "
                        "its survey file."
                    )
                yield number, mosaic.bounds
            return
        for number, own in enumerate(self.checked.by_image(len(self.mosaics))):
            done: list[Window] = []
            for corners in own.corners:
                done += _outside(corners, done)
            yield from ((number, window) for window in done)

    def labels_in(self, areas: Sequence[tuple[int, Window]]) -> Iterator[Boxes]:
        """Yield the labels that are centred in each area."""
        each = self.boxes.by_image(len(self.mosaics))
        for image, window in areas:
            own = each[image]
            whole = window == self.mosaics[image].bounds
            yield own if whole else own[in_areas(own, Boxes.labelled(list(window), images=image))]

    def only(self, areas: Sequence[tuple[int, Window]]) -> Dataset:
        """Return the labels with just these areas checked."""
        images, windows = zip(*areas, strict=True)
        return replace(self, checked=Boxes.labelled(windows, images=images)).subset(
            sorted(set(images))
        )


def _outside(corners: Array, others: Any) -> list[Window]:
    """Return the parts of a rectangle that lie in none of some others."""
    first, *rest = (Window(*c) for c in np.round([corners, *others]).astype(int).tolist())
    parts = [first]
    for other in rest:
        parts = [left for part in parts for left in part.without(other)]
    return parts
