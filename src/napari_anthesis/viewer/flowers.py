"""The flowers that a viewer shows. Arrays own them; layers are only views."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from psygnal import Signal

from napari_anthesis.boxes import Array, Boxes
from napari_anthesis.errors import AnthesisError
from napari_anthesis.phenology.reweight import reweighted
from napari_anthesis.store.corrections import Corrections, in_areas
from napari_anthesis.store.history import History
from napari_anthesis.store.reading import NO_MODEL, Reading
from napari_anthesis.store.run import Planned, Run


class Accepted(NamedTuple):
    """The flowers that count in one image: their rows for `Flowers.take`, centres and species."""

    rows: Array
    x: Array
    y: Array
    species: Array


class Flowers:
    """Boxes of every score from a run, which may still be under way, and their corrections.

    Attributes
    ----------
    plan : Planned
        The run's images, method and reading.
    found : Boxes
        The model's boxes, with the species that the reading and renamings give them.
    overruled : array of bool
        Which of `found` the corrections set aside.
    preview : bool
        Whether only the ground in sight was searched.
    """

    changed = Signal()

    def __init__(self, plan: Planned, *, preview: bool = False) -> None:
        self.plan, self.preview = plan, preview
        species = plan.method.species
        self.corrections = Corrections(species, np.arange(len(species)))
        self.views: list[Any] = []
        self._run: Run | None = None
        self._history: History | None = None
        self._accepted: dict[int | None, Accepted] = {}
        self._uncorrected: tuple[object, list[Boxes]] | None = None
        self._as_found = self._marked = Boxes.labelled(names=species)
        self.add([])

    @classmethod
    def of(cls, run: Run) -> Flowers:
        """Load a finished run."""
        flowers = cls(Planned(run.sources, run.searched, run.method, run.reading))
        flowers.add(run.survey.found(run.key), replace(run, frozen=None))
        return flowers

    def __deepcopy__(self, memo: object) -> Flowers:
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The species."""
        return self.corrections.names

    @property
    def whole(self) -> bool:
        """Whether these are the flowers of a finished run, which can be corrected and exported."""
        return self._run is not None and not self.preview

    @property
    def run(self) -> Run:
        """The run as the user now reads it. A preview or a part of a run is refused."""
        if self._run is None or self.preview:
            what = "a preview" if self.preview else "from a run that is not finished"
            raise AnthesisError(f"These flowers are {what}. Press Detect and let it finish.")
        return replace(self._run, reading=self.plan.reading)

    @property
    def history(self) -> History:
        """The edits of the run's survey."""
        run = self.run
        if self._history is None or self._history.database is not run.survey.database:
            self._history = run.survey.history(run)
        return self._history

    def add(self, parts: Iterable[Boxes], finished: Run | None = None) -> None:
        """Take boxes as they are found; with the last ones comes the `finished` run."""
        self._as_found = Boxes.join([self._as_found, *parts], self.plan.method.species)
        self._x, self._y = np.ascontiguousarray(self._as_found.centres.T, np.float32)
        self._largest = float(self._as_found.sizes.max(initial=0))
        self.overruled = np.zeros(len(self._as_found), bool)
        self._run = finished
        self._name()
        if not (self.whole and self.reload()):
            self._announce()

    def reload(self) -> bool:
        """Take up the survey's corrections if they have changed, and say whether they had."""
        history, before = self.history, self.corrections
        if history.revision() == before.revision:
            return False
        self.corrections = now = history.read()
        if now.names != before.names or (now.renaming != before.renaming).any():
            self._name()
        self._marked = now.flowers[self.run.on_searched_ground(now.flowers)]
        old, new = (Boxes.join(c.marks.values(), now.names) for c in (before, now))
        rows = self.near(
            Boxes.join(
                [old[~np.isin(old.ids, new.ids)], new[~np.isin(new.ids, old.ids)]], now.names
            )
        )
        self.overruled[rows] = now.overrules(self.found[rows])
        self._announce()
        return True

    def read_as(self, reading: Reading) -> None:
        """Change the threshold, the date or the curves."""
        before = self.plan.reading
        self.plan = replace(self.plan, reading=reading)
        if reading.date != before.date or reading.curves is not before.curves:
            self._name()
        self._announce()

    def near(self, boxes: Boxes, reach: float = 1) -> Array:
        """Return the rows of `found` within `reach` of the largest flowers of all these boxes."""
        if not len(boxes):
            return np.empty(0, int)
        margin = reach * self._largest + 1
        x0, y0 = (boxes.corners[:, :2].min(0) - margin).tolist()
        x1, y1 = (boxes.corners[:, 2:].max(0) + margin).tolist()
        rows = np.flatnonzero((self._x >= x0) & (self._x <= x1) & (self._y >= y0) & (self._y <= y1))
        # Boxes may be far apart, so keep only the cells of a grid that are next to one.
        side = margin + float(boxes.sizes.max())
        across = int(x1 // side) + 3
        around = np.add.outer(np.arange(-1, 2) * across, np.arange(-1, 2)).ravel()
        cells = (boxes.centres // side).astype(int) @ (1, across)
        own = (self._y[rows] / side).astype(int) * across + (self._x[rows] / side).astype(int)
        rows = rows[np.isin(own, np.add.outer(cells, around))]
        return rows[np.isin(self.found.images[rows], boxes.images)]

    def standing(self, rows: Array) -> Boxes:
        """Return those of some rows of `found` that count."""
        boxes = self.found[rows[~self.overruled[rows]]]
        return boxes[boxes.reaching(self.plan.reading.threshold)]

    def accepted(self, image: int | None) -> Accepted:
        """Return the flowers that count in one image."""
        if image not in self._accepted:
            found, marked = self.found, self._marked
            kept = (
                found.reaching(self.plan.reading.threshold)
                & ~self.overruled
                & (found.images == (-1 if image is None else image))
            )
            rows, own = np.flatnonzero(kept), np.flatnonzero(marked.images == image)
            x, y = marked.centres[own].T.astype(np.float32)
            pairs = (
                (rows, own + len(found)),
                (self._x[rows], x),
                (self._y[rows], y),
                (found.species[rows], marked.species[own]),
            )
            self._accepted = {image: Accepted(*map(np.concatenate, pairs))}
        return self._accepted[image]

    def take(self, rows: Array) -> Boxes:
        """Return the boxes of some rows; those beyond `found` are corrections."""
        own = rows >= len(self.found)
        boxes = Boxes.join(
            [self.found[rows[~own]], self._marked[rows[own] - len(self.found)]], self.names
        )
        return boxes[np.argsort(np.argsort(own, kind="stable"))]

    def uncorrected(self) -> list[Boxes]:
        """Return each image's boxes as the model has them at this threshold."""
        state = self.found, self.plan.reading.threshold
        if self._uncorrected is None or self._uncorrected[0] != state:
            found = self.found[self.found.reaching(self.plan.reading.threshold)]
            self._uncorrected = state, found.by_image(len(self.plan.images))
        return self._uncorrected[1]

    def counts(self, image: int | None) -> Array:
        """Return one image's count of each species."""
        return np.bincount(self.accepted(image).species, minlength=len(self.names))

    def describe(self, image: int | None) -> str:
        """Say in one line what the counts of an image are, and what they are not."""
        if image is None:
            return "This frame was not searched."
        total, name = f"{len(self.accepted(image).rows):,} flowers", self.plan.images[image]
        if self._run is None:
            return (
                f"{total} so far in {name}; the run is not finished. Corrections show when it is."
            )
        if self.plan.method.model == NO_MODEL:
            return f"{total} labelled in {name}; no model has searched it."
        ground = self._run.searched[image]
        if not ground.pixels:
            return f"No ground was seen in {name}."
        where = (
            "the preview" if self.preview else f"the region of {name}" if ground.region else name
        )
        return f"{total} in {where}" + (f", on {ground.area_m2:,.1f} m²" if ground.area_m2 else "")

    def describe_checked(self) -> str:
        """Say how much there is to train on."""
        areas, marked = self.corrections.checked, self.corrections.flowers
        flowers = (in_areas(marked, areas) & ~in_areas(marked, self.corrections.audited)).sum()
        said = f"Checked areas: {len(areas):,}, with {flowers:,} flowers"
        cells = len(self.corrections.audited)
        return f"{said}. Audited cells, which are kept for judging: {cells:,}" if cells else said

    def _name(self) -> None:
        plan, now = self.plan, self.corrections
        weights = plan.reading.weights(plan.images, plan.method, now.model_names)
        self.found = now.renamed(reweighted(self._as_found, weights))

    def _announce(self) -> None:
        self._accepted = {}
        self.changed.emit()
