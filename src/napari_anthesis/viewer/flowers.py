"""The flowers that a viewer shows. Arrays own them; layers are only views."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from psygnal import Signal

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.errors import AnthesisError
from napari_anthesis.phenology.reweight import reweighted
from napari_anthesis.store.run import Planned, Reading, Run


class Flowers:
    """Boxes of every score from a run, which may still be under way.

    Attributes
    ----------
    plan : Planned
        The run's images, method and reading.
    found : Boxes
        All boxes so far, with the species that the reading gives them.
    preview : bool
        Whether only the ground in sight was searched.
    model_file : str or None
        The model as the user chose it: None is the starter, and empty is unknown.
    """

    changed = Signal()

    def __init__(
        self, plan: Planned, *, preview: bool = False, model_file: str | None = ""
    ) -> None:
        self.plan, self.preview, self.model_file = plan, preview, model_file
        self.found = Boxes.labelled(names=plan.method.species)
        self.views: list[Any] = []
        self._run: Run | None = None

    @classmethod
    def of(cls, run: Run) -> Flowers:
        """Load a finished run."""
        flowers = cls(Planned(run.sources, run.searched, run.method, run.reading))
        flowers.add(run.survey.found(run.key), run)
        return flowers

    def __deepcopy__(self, memo: object) -> Flowers:
        return self

    @property
    def whole(self) -> bool:
        """Whether the counts are those of a finished run."""
        return self._run is not None and not self.preview

    @property
    def run(self) -> Run:
        """The run as the user now reads it. A preview or a part of a run is refused."""
        if self._run is None or self.preview:
            what = "a preview" if self.preview else "from a run that is not finished"
            raise AnthesisError(
                f"These flowers are {what}, so they are no count. Press Detect and let it finish."
            )
        return replace(self._run, reading=self.plan.reading)

    def add(self, parts: Iterable[Boxes], finished: Run | None = None) -> None:
        """Take boxes as they are found; with the last ones comes the `finished` run."""
        self.found = Boxes.join([self.found, *map(self._named, parts)], self.found.names)
        self._run = finished
        self.changed.emit()

    def read_as(self, reading: Reading) -> None:
        """Change the threshold, the date or the curves."""
        before = self.plan.reading
        reading.weights(self.plan.images, self.found.names)
        self.plan = replace(self.plan, reading=reading)
        if reading.date != before.date or reading.curves is not before.curves:
            self.found = self._named(self.found)
        self.changed.emit()

    def accepted(self, image: int | None) -> Array:
        """Return the rows of `found` that count in one image."""
        kept = self.found.reaching(self.plan.reading.threshold)
        return np.flatnonzero(kept & (self.found.images == image))

    def counts(self, image: int | None) -> Array:
        """Return one image's count of each species."""
        return np.bincount(
            self.found.species[self.accepted(image)], minlength=len(self.found.names)
        )

    def describe(self, image: int | None) -> str:
        """Say in one line what the counts of an image are, and what they are not."""
        if image is None:
            return "This frame was not searched."
        total, name = f"{len(self.accepted(image)):,} flowers", self.plan.images[image]
        if self._run is None:
            return f"{total} so far in {name}; the run is not finished."
        ground = self._run.searched[image]
        if not ground.pixels:
            return f"No ground was seen in {name}."
        where = (
            "the preview" if self.preview else f"the region of {name}" if ground.region else name
        )
        if not ground.area_m2:
            return f"{total} in {where}"
        return f"{total} in {where}, on {ground.area_m2:,.1f} m²"

    def _named(self, boxes: Boxes) -> Boxes:
        weights = self.plan.reading.weights(self.plan.images, self.found.names)
        return (
            replace(boxes, species=boxes.image_species)
            if weights is None
            else reweighted(boxes, weights)
        )
