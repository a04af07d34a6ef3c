"""Everything that a person can do to the flowers. Each edit is saved before it is shown."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from napari_anthesis.boxes import Array, Boxes, index_species, ring, species_key
from napari_anthesis.errors import AnthesisError
from napari_anthesis.evaluation.matching import Pairs
from napari_anthesis.imagery.raster import Window
from napari_anthesis.nearness import near_pairs
from napari_anthesis.store.corrections import Corrections, in_areas, is_mark, same_flowers
from napari_anthesis.store.history import (
    AUDITED,
    CHECKED,
    FLOWER,
    REJECTED,
    SPECIES,
    Change,
    Mark,
    Stale,
)
from napari_anthesis.viewer.flowers import Flowers

_CLUSTER = 12
"""How many flower sizes away a chain of overlapping neighbours is followed."""


def as_labels(boxes: Boxes, species: int | None = None) -> Boxes:
    """Return boxes as a person's own, of one species if it is given."""
    mine = replace(
        boxes, by_person=np.ones(len(boxes), bool), scores=np.ones(len(boxes), np.float32)
    )
    return (
        mine if species is None else replace(mine, species=np.full(len(boxes), species, np.int32))
    )


@dataclass(frozen=True)
class Editor:
    """Edits the corrections of some flowers."""

    flowers: Flowers

    def replace(self, what: str, old: Boxes, new: Boxes) -> None:
        """Take boxes away and put others in, and change no other flower."""
        new = self._placed(new)

        def change(now: Corrections) -> Change:
            marked = is_mark(old)
            if (
                not np.isin(old.ids[marked], now.flowers.ids).all()
                or now.overrules(old[~marked]).any()
            ):
                raise Stale
            gone = np.ones(len(old), bool)
            gone[near_pairs(old, new, 0.0)[0]] = False
            return self._keeping_neighbours(what, {FLOWER: new, REJECTED: old[gone]}, old)

        self._commit(change)

    def click(self, image: int, x: float, y: float, size: float, species: int) -> None:
        """Add a flower. A click in the middle of one that is there sets its species instead."""
        new = Boxes.labelled([x, y, x, y], species, self.flowers.names, images=image).sized(size)
        there = self._around(new)
        there = there[near_pairs(new, there, size / 5)[1][:1]]
        if not len(there):
            self.replace("add a flower", there, new)
        elif there.species[0] != species:
            self.set_species(there, species)

    def set_species(self, boxes: Boxes, species: int) -> None:
        """Name the species of boxes."""
        self.replace(
            f"set the species to {self.flowers.names[species]}", boxes, as_labels(boxes, species)
        )

    def take_labels(self, labels: Boxes, complete: Array) -> None:
        """Put labels in place of boxes on the same flowers. `complete` images have no others."""
        labels = self._placed(labels)
        sizes = np.array([(0, 0, i.width, i.height) for i in self.flowers.plan.images])
        areas = Boxes.labelled(sizes[complete], images=complete)

        def change(now: Corrections) -> Change:
            there = self._around(labels)
            label, box = same_flowers(labels, there)
            apart = np.hypot(*(labels.centres[label] - there.centres[box]).T)
            order = np.argsort(apart)
            old = there[Pairs(len(there), box[order], label[order], -apart[order]).partners() >= 0]
            kept = self._keeping_neighbours(f"take {len(labels)} labels", {FLOWER: labels}, old)
            flowers = kept.boxes[FLOWER]
            wanted = (np.arange(len(flowers)) < len(labels)) | ~in_areas(flowers, areas)
            return replace(kept, boxes={FLOWER: flowers[wanted], CHECKED: areas})

        self._commit(change)

    def check(self, image: int, window: Window) -> None:
        """Declare that the boxes in an area are right and complete, and keep them as they are."""
        area = Boxes.labelled(list(window), images=image)
        corners = Boxes.labelled(np.tile(ring(window), 2), images=image)
        if not self.flowers.run.on_searched_ground(corners).all():
            raise AnthesisError(
                "Part of this area is outside the region that was searched. Check an area inside "
                "it."
            )
        self._commit(lambda _: self._keeping_neighbours("check an area", {CHECKED: area}, area[:0]))

    def audit(self, image: int, window: Window) -> None:
        """Declare the same of a cell that an audit drew."""
        cell = Boxes.labelled(list(window), images=image)
        self._commit(lambda _: self._keeping_neighbours("audit a cell", {AUDITED: cell}, cell[:0]))

    def uncheck(self, image: int, window: Window) -> None:
        """Take back the checked areas that reach into a window. Their boxes stay."""
        areas = self.flowers.corrections.checked
        chosen = areas.ids[(areas.images == image) & areas.touching(window)]
        if not len(chosen):
            raise AnthesisError("No checked area is in sight.")
        self._commit(lambda _: Change("uncheck an area", removed=chosen.tolist()))

    def add_species(self, name: str) -> int:
        """Add a species unless it is there, and return its number."""
        name = _tidy(name)
        if species_key(name) not in map(species_key, self.flowers.names):
            self._commit(lambda _: Change(f"add {name}", marks=[Mark(SPECIES, species=name)]))
        return int(index_species([name], self.flowers.names)[1][0])

    def rename_species(self, old: str, new: str) -> int:
        """Rename a species everywhere, and return its number. Another's name merges the two."""
        others = [name for name in self.flowers.names if name != old]
        names, (number,) = index_species([_tidy(new)], others)
        self._commit(lambda _: self.flowers.history.renaming(old, names[number]))
        return int(index_species([names[number]], self.flowers.names)[1][0])

    def step(self, by: int) -> None:
        """Undo (-1) or redo (1) the last edit."""
        self._settle()
        try:
            self.flowers.history.step(by, self.flowers.corrections.revision)
        finally:
            self.flowers.reload()

    def _settle(self) -> None:
        run = self.flowers.run
        run.survey.settle(run)

    def _commit(self, change: Callable[[Corrections], Change]) -> None:
        """Change the newest corrections; try once more if another window came between."""
        self._settle()

        def attempt() -> None:
            self.flowers.reload()
            now = self.flowers.corrections
            self.flowers.history.commit(change(now), now.revision)
            self.flowers.reload()

        with suppress(Stale):
            return attempt()
        return attempt()

    def _placed(self, boxes: Boxes) -> Boxes:
        """Cut boxes off at the edge of their image; refuse those that could not be counted."""
        sizes = np.array([(i.width, i.height) * 2 for i in self.flowers.plan.images])
        boxes = replace(boxes, corners=boxes.corners.clip(0, sizes[boxes.images]))
        if not ((boxes.sides > 0).all() and self.flowers.run.on_searched_ground(boxes).all()):
            raise AnthesisError(
                "A box outside the image, or outside the region that was searched, cannot be "
                "counted."
            )
        return boxes

    def _around(self, boxes: Boxes) -> Boxes:
        """Return the flowers that count near some boxes, and all that are corrections."""
        flowers = self.flowers
        return Boxes.join(
            [flowers.standing(flowers.near(boxes)), flowers.corrections.flowers], flowers.names
        )

    def _keeping_neighbours(self, what: str, marks: dict[str, Boxes], old: Boxes) -> Change:
        """Return a change that also keeps the model's boxes that its marks would overrule.

        Those across the edge of a checked area are kept too, or the next model
        might put their centres inside it and lose them.
        """
        names = self.flowers.names
        new = marks.get(FLOWER, old[:0]).renamed(names)
        others = self.flowers.standing(
            self.flowers.near(Boxes.join(marks.values(), names), _CLUSTER)
        )
        others = others[~np.isin(others.ids, old.ids)]
        added = Corrections(names, np.empty(0), new, marks.get(REJECTED, old[:0]))
        kept = added.overrules(others)
        for area in marks.get(CHECKED, marks.get(AUDITED, old[:0])).corners:
            kept |= others.touching(area)
        while not kept[touched := same_flowers(others[kept], others)[1]].all():
            kept[touched] = True
        flowers = Boxes.join([new, others[kept]], new.names)
        return Change(what, marks | {FLOWER: flowers}, old.ids[is_mark(old)].tolist())


def _tidy(name: str) -> str:
    if not name.strip():
        raise AnthesisError("Type the name of the species first.")
    return index_species([name])[0][0]
