"""A drawn meadow of any size, as a georeferenced, tiled JPEG GeoTIFF."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from napari_anthesis.boxes import COLOUR_GROUPS, Boxes, turned
from napari_anthesis.datasets.drawn.scene import meadow_scene
from napari_anthesis.files import written_whole

PIECE = 512
DESCRIPTION = (
    "A meadow drawn by napari-anthesis. It is not a photograph, and its place and date are made up."
)

_PIXEL_METRES = 0.002
_CORNER = (680_000.0, 5_760_000.0)
_EPSG = 32631


def write_meadow(
    path: Path,
    across: int = 6,
    down: int = 4,
    *,
    flowers: int = 26,
    scenes: int = 12,
    seed: int = 0,
) -> Boxes:
    """Write `across` by `down` pieces of 512 px, and return the flowers that were drawn.

    Each piece is one of a few `scenes`, with about so many `flowers`, turned at
    random. Pixels are 2 mm, and flowers about 16 px.
    """
    rng = np.random.default_rng(seed)
    pieces = []
    for number, share in enumerate(
        rng.permutation(np.linspace(0.3, 1.7, scenes)) if scenes > 1 else [1]
    ):
        scene = meadow_scene(1000 * seed + number, PIECE, round(flowers * share))
        pixels, boxes = scene.pixels, scene.boxes
        for _ in range(4):
            pixels = np.ascontiguousarray(np.rot90(pixels))
            boxes = replace(boxes, corners=turned(boxes.corners, PIECE))
            pieces.append((imagecodecs.jpeg8_encode(pixels, level=90, subsampling="420"), boxes))
    layout = rng.permutation(max(across * down, len(pieces)))[: across * down] % len(pieces)
    with written_whole(path) as draft:
        tifffile.imwrite(
            draft,
            (bytes(pieces[n][0]) for n in layout),
            shape=(down * PIECE, across * PIECE, 3),
            dtype=np.uint8,
            tile=(PIECE, PIECE),
            compression="jpeg",
            photometric="ycbcr",
            subsampling=(2, 2),
            bigtiff=across * down > 10_000,
            description=DESCRIPTION,
            metadata=None,
            datetime="2024:06:14 11:00:00",
            extratags=[
                (33550, "d", 3, (_PIXEL_METRES, _PIXEL_METRES, 0), True),
                (33922, "d", 6, (0, 0, 0, *_CORNER, 0), True),
                (
                    34735,
                    "H",
                    16,
                    (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, _EPSG),
                    True,
                ),
            ],
        )
    placed = (
        replace(
            pieces[n][1],
            corners=pieces[n][1].corners + PIECE * np.array(divmod(at, across)[::-1] * 2),
        )
        for at, n in enumerate(layout)
    )
    drawn = Boxes.join(placed, COLOUR_GROUPS)
    return Boxes.labelled(drawn.corners, drawn.species, COLOUR_GROUPS)
