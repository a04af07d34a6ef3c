"""A finished search for flowers."""

from __future__ import annotations

import datetime as dt
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.dates import Date, parse_date
from napari_anthesis.errors import AnthesisError, listed, warn
from napari_anthesis.files import PathLike
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.imagery.region import in_region
from napari_anthesis.phenology.curves import Curves
from napari_anthesis.phenology.reading import read_curves
from napari_anthesis.phenology.reweight import missing_curves, reweighted, season_weights
from napari_anthesis.store.corrections import Corrections

if TYPE_CHECKING:
    from napari_anthesis.store.survey import Survey

LOWEST_SCORE = 0.1
"""Boxes that score less are not kept."""

FOUND, GIVEN, ASSUMED = "found from samples", "given", "assumed"
"""Where a flower size came from."""

NO_MODEL = "none"
"""The model of a run that searched nothing, and only lets a person label."""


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


@dataclass(frozen=True)
class Method:
    """How a run's boxes were found. `note` is what its model wants every user to know.

    `bands` are the images' bands in order, if the user or the model named them.
    """

    model: str
    species: tuple[str, ...]
    note: str
    flower_size: str
    flower_size_from: str
    device: str
    version: str
    bands: str | None = None
    min_ndvi: float | None = None

    @property
    def model_name(self) -> str:
        """The name of the model's file, without the digest of its weights."""
        return self.model.rpartition(" (")[0]

    def sizing(self, pixels: tuple[int, int]) -> str:
        """Say which flower size was used, and where it came from."""
        also = "" if self.flower_size.endswith("px") else f" ({max(pixels)}px)"
        return f"Flower size {self.flower_size}{also}, {self.flower_size_from}"


@dataclass(frozen=True, eq=False)
class Reading:
    """The choices that turn scores into flowers, which can change without a new run."""

    threshold: float
    date: dt.date | None = None
    curves: Curves | None = None

    def changed(
        self,
        threshold: float | None = None,
        date: Date | None = None,
        phenology: PathLike | Curves | None = None,
    ) -> Reading:
        """Check and take what is given. An empty date or phenology removes it."""
        reading = self
        if threshold is not None:
            if not LOWEST_SCORE <= threshold <= 1:
                raise AnthesisError(
                    f"The threshold {threshold} is out of range. Give one from {LOWEST_SCORE} to 1."
                )
            reading = replace(reading, threshold=float(threshold))
        if date is not None:
            reading = replace(reading, date=parse_date(date) if date else None)
        if phenology is not None:
            curves = (
                phenology
                if isinstance(phenology, Mapping)
                else phenology and read_curves(phenology)
            )
            reading = replace(reading, curves=curves or None)
        return reading

    def dated(self, images: tuple[ImageInfo, ...]) -> tuple[ImageInfo, ...]:
        """Give the images the typed date, if there is one."""
        return tuple(replace(i, date=self.date) for i in images) if self.date else images

    def weights(self, images: tuple[ImageInfo, ...], species: tuple[str, ...]) -> Array | None:
        """Return each image's weight for each species, or None without curves."""
        if self.curves is None:
            return None
        dates = [image.date for image in self.dated(images)]
        if undated := [
            str(image) for image, date in zip(images, dates, strict=True) if date is None
        ]:
            raise AnthesisError(
                f"Flowering curves need a capture date, and {listed(undated)} has none. Give the "
                "date, such as 2024-06-14."
            )
        return season_weights(self.curves, species, [date for date in dates if date])

    def check(self, images: tuple[ImageInfo, ...], species: tuple[str, ...]) -> None:
        """Refuse curves without a date, and name the species that have no curve."""
        self.weights(images, species)
        if self.curves is not None and (message := missing_curves(self.curves, species)):
            warn(message)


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

    def on_searched_ground(self, boxes: Boxes) -> Array:
        """Return which boxes have their centre in the region that was searched, if any."""
        inside = np.ones(len(boxes), bool)
        for number in np.unique(boxes.images):
            if outline := self.searched[number].region:
                import shapely

                own = boxes.images == number
                inside[own] = in_region(shapely.from_wkt(outline), *boxes.centres[own].T)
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
            reading.check(self.sources, self.species)
        return replace(self, reading=reading)

    def batches(self) -> Iterator[Boxes]:
        """Yield every accepted box, a part at a time."""
        corrections = self.corrections
        weights = self.reading.weights(self.sources, corrections.names)
        for found in self.survey.found(self.key):
            accepted = corrections.renamed(found[found.reaching(self.threshold)])
            accepted = accepted[~corrections.overrules(accepted)]
            yield accepted if weights is None else reweighted(accepted, weights)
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
            "phenology": list(self.reading.curves or ()),
        }
