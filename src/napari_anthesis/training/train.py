"""From a labelled data set to a model."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch

from napari_anthesis.boxes import Boxes
from napari_anthesis.datasets.dataset import Dataset, read_dataset
from napari_anthesis.detection.detect import detect
from napari_anthesis.errors import AnthesisError
from napari_anthesis.evaluation.metrics import score, unbiased_threshold
from napari_anthesis.files import PathLike, check_writable
from napari_anthesis.imagery.flower_size import FlowerSize
from napari_anthesis.models.device import Device
from napari_anthesis.models.fast import FastNet
from napari_anthesis.models.model import ARCHITECTURES, Model, load_model, model_path
from napari_anthesis.progress import Progress, silent
from napari_anthesis.store.run import LOWEST_SCORE
from napari_anthesis.training.crops import Crops
from napari_anthesis.training.loop import by_clock, by_steps, fit
from napari_anthesis.training.sheets import dataset_sheets
from napari_anthesis.version import __version__

_HELD_OUT = 0.15
_FEWEST_HELD_OUT = 40
_THRESHOLDS = (0.15, 0.85)


def train(
    dataset: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    architecture: str = "fast",
    minutes: float = 2,
    steps: int | None = None,
    start: PathLike | Model | None = None,
    flower_size: str | float | None = None,
    bands: str | Sequence[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Model:
    """Train a detector, and set the threshold at which its counts are unbiased.

    Where there are enough labels, some images are held out to set that
    threshold, and ``model.provenance["held_out"]`` has the scores on them.

    Parameters
    ----------
    dataset : path
        A COCO or YOLO set; of one that is split, ``train``.
    output : path, optional
        The ``.safetensors`` file to write.
    architecture : {"fast"}
    minutes : float
        How long to train.
    steps : int, optional
        Train for so many steps instead, which a seed repeats exactly on one CPU.
    start : path or Model, optional
        The model to go on from; by default the starter.
    flower_size : str, optional
        By default the median size of the labels.
    bands : str, optional
        The images' bands in order.
    seed : int
    device : {"auto", "cpu", "cuda", "mps"}
    progress : callable, optional
    """
    if architecture not in ARCHITECTURES:
        raise AnthesisError(
            f"There is no architecture '{architecture}'. Choose {', '.join(ARCHITECTURES)}."
        )
    if not 0 < minutes < math.inf or (steps is not None and steps < 1) or seed < 0:
        raise AnthesisError(
            "The minutes and steps of training must be above 0, and the seed 0 or more."
        )
    if output is not None:
        check_writable(model_path(output))
    place, earlier = Device.choose(device), load_model(start)
    labelled = dataset if isinstance(dataset, Dataset) else read_dataset(dataset, bands=bands)
    if not len(labelled.boxes):
        raise AnthesisError(
            f"{labelled.source or 'The data set'} has no labelled flowers to learn from. Label "
            "some."
        )
    species = labelled.boxes.names
    size = FlowerSize(round(float(np.median(labelled.boxes.sizes))))
    size = size if flower_size is None else FlowerSize.parse(flower_size)
    learned, held_out = _split(labelled, seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        net = _continued(earlier, species)
    with dataset_sheets(learned, earlier.bands, size, progress) as sheets:
        schedule = by_clock(60 * minutes) if steps is None else by_steps(steps)
        done = fit(
            net,
            Crops(sheets, seed),
            schedule,
            place,
            progress,
            batch=8 if place.is_cpu else 64,
            rate=3e-3,
        )
    pixels = math.sqrt(math.prod(size.in_pixels(labelled.images[0])))
    model = Model(
        net,
        species,
        earlier.bands,
        pixels,
        LOWEST_SCORE,
        name=model_path(output).stem if output else "unsaved",
    )
    check = held_out or learned
    found = detect(
        check.mosaics, model, flower_size=str(size), device=device, progress=progress
    ).boxes
    threshold = round(
        float(np.clip(unbiased_threshold(found.scores, len(check.boxes)), *_THRESHOLDS)), 3
    )
    provenance = {
        "software": f"napari-anthesis {__version__}",
        "date": dt.date.today().isoformat(),
        "started_from": earlier.label,
        "images": len(learned.mosaics),
        "labels": len(learned.boxes),
        "steps": done,
        "seed": seed,
        "device": str(place),
        "held_out": _held_out_scores(found, held_out, threshold, pixels) if held_out else None,
    }
    model = replace(model, threshold=threshold, provenance=provenance)
    if output is not None:
        model.save(output)
    return model


def _held_out_scores(
    found: Boxes, held_out: Dataset, threshold: float, pixels: float
) -> dict[str, object]:
    return asdict(
        score(found, held_out.boxes, threshold=threshold, within=pixels / 2, crowds=held_out.crowds)
    )


def _split(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset | None]:
    """Hold out whole images, unless that gives too few labels or costs a species too many."""
    boxes, count = dataset.boxes, len(dataset.mosaics)
    order = np.random.default_rng(seed).permutation(count)
    labels = np.cumsum(np.bincount(boxes.images, minlength=count)[order])
    cut = int(np.searchsorted(labels, max(_FEWEST_HELD_OUT, _HELD_OUT * len(boxes)))) + 1
    learned, held_out = dataset.subset(sorted(order[cut:])), dataset.subset(sorted(order[:cut]))
    kept, in_all = (
        np.bincount(b.species, minlength=len(boxes.names)) for b in (learned.boxes, boxes)
    )
    enough = len(learned.boxes) >= 0.75 * len(boxes) and (kept >= in_all / 2).all()
    return (learned, held_out) if enough else (dataset, None)


def _continued(earlier: Model, species: tuple[str, ...]) -> FastNet:
    """Make a network with an earlier model's weights, but for the names of other species."""
    net = FastNet(len(earlier.bands), len(species))
    last = f"species.{len(net.species) - 1}."
    weights = earlier.net.state_dict()
    net.load_state_dict(
        {k: v for k, v in weights.items() if species == earlier.species or not k.startswith(last)},
        strict=False,
    )
    return net
