"""From labels to a model."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from napari_anthesis.boxes import Boxes
from napari_anthesis.datasets.dataset import Dataset
from napari_anthesis.datasets.reading import read_dataset
from napari_anthesis.datasets.split import ground_of, hold_out
from napari_anthesis.detection.engine import Engine
from napari_anthesis.detection.sizing import find_flower_size
from napari_anthesis.errors import AnthesisError
from napari_anthesis.files import PathLike, check_writable
from napari_anthesis.imagery.flower_size import FlowerSize
from napari_anthesis.models.accurate import AccurateNet
from napari_anthesis.models.centres import CentreNet
from napari_anthesis.models.device import Device
from napari_anthesis.models.model import ARCHITECTURES, Model, load_model, model_path
from napari_anthesis.progress import Meter, Progress, silent
from napari_anthesis.store.run import ASSUMED, LOWEST_SCORE
from napari_anthesis.training.crops import Crops
from napari_anthesis.training.judge import Judge, learn
from napari_anthesis.training.loop import by_clock, by_steps, fit
from napari_anthesis.training.sheets import dataset_sheets
from napari_anthesis.version import __version__

_RECIPES = {"fast": (8, 6e-4, 0.5), "accurate": (6, 1.5e-3, 0.42)}
"""Crops in a step on a CPU, learning rate, and the highest threshold without held-out ground."""
_CROPS_ON_A_GPU = 64


def train(
    dataset: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    architecture: str | None = None,
    minutes: float = 2,
    steps: int | None = None,
    start: PathLike | Model | None = None,
    flower_size: str | float | None = None,
    image: Any = None,
    bands: str | Sequence[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Model:
    """Train a detector, and set the threshold at which its counts are unbiased.

    Where there are enough labels, some ground is held out to set that
    threshold, and ``model.provenance["held_out"]`` has the scores on it.

    Parameters
    ----------
    dataset : path or Dataset
        Labels of any format, of a split set ``train``; or a survey file, of
        which only the checked areas are used.
    output : path, optional
        The ``.safetensors`` file to write.
    architecture : {"fast", "accurate"}, optional
        By default that of `start`. Another one does not go on from `start`.
    minutes : float
        How long to train.
    steps : int, optional
        Train for so many steps instead, which a seed repeats exactly on one CPU.
    start : path or Model, optional
        The model to go on from; by default the starter.
    flower_size : str, optional
        By default the median size of the labels; for points, found from the images.
    image : path, folder or list, optional
        The images, if they are not beside the labels.
    bands : str, optional
        The images' bands in order.
    seed : int
    device : {"auto", "cpu", "cuda", "mps"}
    progress : callable, optional
        Its steps bring a `Lesson` each. Cancelling while the model learns ends
        that early, and the best model so far is still saved and returned.
    """
    if architecture not in (None, *ARCHITECTURES):
        raise AnthesisError(
            f"There is no architecture '{architecture}'. Choose {' or '.join(ARCHITECTURES)}."
        )
    if not 0 < minutes < math.inf or (steps is not None and steps < 1) or seed < 0:
        raise AnthesisError(
            "The minutes and steps of training must be above 0, and the seed 0 or more."
        )
    if output is not None:
        check_writable(model_path(output))
    place, earlier = Device.choose(device), load_model(start)
    labelled = (
        dataset if isinstance(dataset, Dataset) else read_dataset(dataset, bands=bands, image=image)
    )
    labels = labelled.on_checked_ground(labelled.boxes)
    if not len(labels):
        raise AnthesisError(
            f"{labelled.source or 'The data set'} has no labelled flowers to learn from. Label "
            "some."
        )
    size = (
        _size(labelled, earlier, place, progress)
        if flower_size is None
        else FlowerSize.parse(flower_size)
    )
    pixels = np.array([math.sqrt(math.prod(size.in_pixels(info))) for info in labelled.images])
    labelled = replace(
        labelled,
        boxes=labelled.boxes.sized(pixels[labelled.boxes.images]).of_species(labels.species),
    )
    architecture = architecture or earlier.architecture
    seen = earlier.provenance.get("ground", {}) if architecture == earlier.architecture else {}
    learned, held_out = hold_out(labelled, seed, seen)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        net, origin = _first_weights(architecture, earlier, labelled.boxes.names)
    batch, rate, highest = _RECIPES[architecture]
    name = model_path(output).stem if output else "unsaved"
    model = Model(
        net,
        labelled.boxes.names,
        earlier.bands,
        float(np.median(pixels)),
        LOWEST_SCORE,
        name=name,
        architecture=architecture,
    )
    judge = Judge(model, held_out or learned, size, place, highest=None if held_out else highest)
    with dataset_sheets(learned, model, size, progress) as sheets:
        schedule = by_clock(60 * minutes) if steps is None else by_steps(steps)
        lessons = fit(
            net,
            Crops(sheets, seed, few=True),
            schedule,
            place,
            batch=batch if place.is_cpu else _CROPS_ON_A_GPU,
            rate=rate,
        )
        with closing(lessons):
            done, stopped = learn(
                lessons, judge if held_out else None, Meter(progress, f"Training on {place}", 1)
            )
    if stopped and judge.best is not None:
        judge.check()
        net.load_state_dict(judge.best[1])
    scores = judge.scores()
    provenance = {
        "software": f"napari-anthesis {__version__}",
        "date": dt.date.today().isoformat(),
        "started_from": origin,
        "flower_size": str(size),
        "images": len(learned.mosaics),
        "labels": len(learned.on_checked_ground(learned.boxes)),
        "steps": done,
        "stopped_early": stopped,
        "seed": seed,
        "device": str(place),
        "ground": ground_of(learned, seen),
        "held_out": asdict(scores) if held_out else None,
    }
    model = replace(model, threshold=scores.threshold or LOWEST_SCORE, provenance=provenance)
    if output is not None:
        model.save(output)
    return model


def _size(dataset: Dataset, earlier: Model, place: Device, progress: Progress) -> FlowerSize:
    """Return the labels' median size, on the ground if every image has a CRS."""
    labels: Boxes = dataset.on_checked_ground(dataset.boxes)
    labels = labels[labels.sizes > 0]
    if not len(labels):
        size, origin = find_flower_size(dataset.mosaics, Engine(earlier, place), progress)
        if origin == ASSUMED:
            raise AnthesisError(
                "The labels are points, and the size of their flowers was not found. Give the "
                "flower size."
            )
        return size
    metres = [sides for info in dataset.images if (sides := info.pixel_metres())]
    if len(metres) < len(dataset.images):
        return FlowerSize(round(float(np.median(labels.sizes))))
    centimetres = 100 * np.median((labels.sides * np.array(metres)[labels.images, :2]).max(1))
    return FlowerSize(float(f"{centimetres:.3g}"), "cm")


def _first_weights(
    architecture: str, earlier: Model, species: tuple[str, ...]
) -> tuple[CentreNet, str]:
    """Make a network from an earlier model, but for the names of other species; say from what."""
    net = ARCHITECTURES[architecture](len(earlier.bands), len(species))
    if architecture != earlier.architecture:
        if isinstance(net, AccurateNet):
            net.start_from_imagenet()
            return net, "ImageNet"
        earlier = load_model()
    last = f"species.{len(net.species) - 1}."
    weights = earlier.net.state_dict()
    net.load_state_dict(
        {k: v for k, v in weights.items() if species == earlier.species or not k.startswith(last)},
        strict=False,
    )
    return net, earlier.label
