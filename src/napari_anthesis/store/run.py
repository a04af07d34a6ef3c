"""A finished search for flowers."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.dates import Date
from napari_anthesis.files import PathLike
from napari_anthesis.imagery.ground import Ground
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.imagery.region import in_region
from napari_anthesis.phenology.curves import Curves
from napari_anthesis.phenology.reweight import reweighted
from napari_anthesis.store.corrections import Corrections
from napari_anthesis.store.reading import Method, Reading

if TYPE_CHECKING:
    from napari_anthesis.store.survey import Survey


@dataclass(frozen=True)
class Searched:
    """The ground that was searched in one image.

    Attributes
    ----------
    flower_px : tuple of int
        The flower size that was used, across and down.
    region : str or None
        The region as WKT in pixels, or None for the whole image.
    pixels, area_m2
        How much valid ground there was; the area is None without a CRS.
    """

    flower_px: tuple[int, int]
    region: str | None = None
    pixels: float = 0
    area_m2: float | None = None


@dataclass(frozen=True, eq=False)
class Planned:
    """What is known of a run before its first tile is done."""

    images: tuple[ImageInfo, ...]
    searched: tuple[Searched, ...]
    method: Method
    reading: Reading


@dataclass(frozen=True, eq=False)
class Run:
    """What `detect` returns: the boxes, the ground searched, and how they were found.

    Boxes stay in the survey until they are asked for, so a run of any size can
    be counted and exported.

    Attributes
    ----------
    searched : tuple of Searched
        The ground searched in each of `images`.
    method : Method
        The model, flower size and device.
    reading : Reading
        The threshold, date and flowering curves.
    survey : Survey
        Where the boxes are kept, under `key`.
    """

    sources: tuple[ImageInfo, ...]
    searched: tuple[Searched, ...]
    method: Method
    reading: Reading
    survey: Survey
    key: str
    frozen: Corrections | None = None

    def __repr__(self) -> str:
        where = self.images[0] if len(self.images) == 1 else f"{len(self.images)} images"
        return f"<Run of {self.method.model} on {where}, threshold {self.threshold:g}>"

    def __len__(self) -> int:
        return sum(map(len, self.batches()))

    @functools.cached_property
    def images(self) -> tuple[ImageInfo, ...]:
        """The images, with the date that is in force."""
        return self.reading.dated(self.sources)

    @property
    def species(self) -> tuple[str, ...]:
        """The species that a box may have."""
        return self.corrections.names

    @property
    def threshold(self) -> float:
        """The least score of an accepted box."""
        return self.reading.threshold

    @property
    def corrections(self) -> Corrections:
        """What people have changed and checked in these images, as the survey has it now."""
        return self.frozen or self.survey.history(self).read()

    @property
    def boxes(self) -> Boxes:
        """Every accepted box, with the corrections. Each use reads them from the survey."""
        run = self.now()
        return Boxes.join(run.batches(), run.species)

    def now(self) -> Run:
        """Return the run with the corrections of this moment, which later edits do not reach."""
        return replace(self, frozen=self.corrections)

    def uncorrected(self) -> Run:
        """Return the run as the model made it, but for the names of the species."""
        now = self.corrections
        return replace(self, frozen=Corrections(now.names, now.renaming))

    def ground(self, image: int) -> Ground:
        """Return what was seen of one of the images."""
        gaps = functools.partial(self.survey.gaps, self.key, image)
        return Ground(self.images[image], self.searched[image].region, gaps)

    def on_searched_ground(self, boxes: Boxes) -> Array:
        """Return which boxes have their centre in the region that was searched, if any."""
        inside = np.ones(len(boxes), bool)
        for number, own in boxes.image_rows():
            if outline := self.searched[number].region:
                import shapely

                inside[own] = in_region(shapely.from_wkt(outline), *boxes[own].centres.T)
        return inside

    def at(
        self,
        threshold: float | None = None,
        *,
        date: Date | None = None,
        phenology: PathLike | Curves | None = None,
    ) -> Run:
        """Return the run with another threshold, date or curves. No model runs."""
        reading = self.reading.changed(threshold, date, phenology)
        if date is not None or phenology is not None:
            reading.check(self.sources, self.method, self.corrections.model_names)
        return replace(self, reading=reading)

    def batches(self) -> Iterator[Boxes]:
        """Yield every accepted box, a part at a time."""
        corrections = self.corrections
        weights = self.reading.weights(self.sources, self.method, corrections.model_names)
        for found in self.survey.found(self.key):
            accepted = found[found.reaching(self.threshold)]
            yield corrections.renamed(
                reweighted(accepted[~corrections.overrules(accepted)], weights)
            )
        if len(marked := corrections.flowers):
            yield marked[self.on_searched_ground(marked)]

    def record(self) -> dict[str, object]:
        """Return what a methods section needs to say."""
        method = self.method
        return {
            "description": f"Found by napari-anthesis {method.version}. {method.note}".strip(),
            "model": method.model,
            "threshold": self.threshold,
            "flower_size": method.flower_size,
            "flower_size_from": method.flower_size_from,
            "device": method.device,
            "bands": method.bands,
            "min_ndvi": method.min_ndvi,
            "boxes_kept_by_corrections": len(self.corrections.flowers),
            "checked_areas": len(self.corrections.checked),
            "audited_cells": len(self.corrections.audited),
            "phenology": list(self.reading.in_force(method)),
        }
