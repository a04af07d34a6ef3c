"""A data set's pixels at the model's scale, kept on disk while a model trains."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from napari_anthesis.datasets.dataset import Dataset
from napari_anthesis.detection.scaled import UNIT, Scaled
from napari_anthesis.errors import explained
from napari_anthesis.imagery.flower_size import FlowerSize
from napari_anthesis.progress import Meter, Progress
from napari_anthesis.training.crops import Sheet

_PIECE = 1024


@contextmanager
def dataset_sheets(
    dataset: Dataset, bands: Sequence[str], size: FlowerSize, progress: Progress
) -> Iterator[list[Sheet]]:
    """Resample each image exactly as detection does."""
    images = [Scaled(m, m.band_indices(bands), size.in_pixels(m.info)) for m in dataset.mosaics]
    wholes = [scaled.covering(scaled.mosaic.bounds) for scaled in images]
    meter = Meter(progress, "Reading the images", sum(whole.area for whole in wholes))
    labels = zip(
        dataset.boxes.by_image(len(images)), dataset.crowds.by_image(len(images)), strict=True
    )
    with tempfile.TemporaryFile() as file:
        with explained(
            "The images could not be prepared",
            "Free some space in the temporary folder.",
            (OSError,),
        ):
            for scaled, whole in zip(images, wholes, strict=True):
                for band in whole.pieces(_PIECE // 2, whole.x1):
                    pieces = [
                        scaled.read(piece.grown(UNIT)).pixels[UNIT:-UNIT, UNIT:-UNIT]
                        for piece in band.pieces(_PIECE, _PIECE)
                    ]
                    file.write(np.hstack(pieces).tobytes())
                    meter.advance(band.area)
            file.flush()
        store = np.asarray(np.memmap(file, np.uint8, "r"))
        sheets, start = [], 0
        for scaled, whole, (boxes, crowds) in zip(images, wholes, labels, strict=True):
            shape = (*whole.shape, len(bands))
            pixels = store[start : (start := start + math.prod(shape))].reshape(shape)
            sheets.append(
                Sheet(
                    pixels, boxes.corners / scaled.step, boxes.species, crowds.corners / scaled.step
                )
            )
        yield sheets
