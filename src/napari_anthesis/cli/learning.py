"""The commands that convert labels, and train and judge models."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from napari_anthesis.cli import options
from napari_anthesis.cli.console import note, progress_bar


def train(
    dataset: options.Dataset,
    output: Annotated[Path, Option("--output", "-o", help="The model, a .safetensors file.")],
    architecture: Annotated[
        str | None,
        Option(help="fast, or accurate for flowers told by texture. Default: that of --from."),
    ] = None,
    minutes: Annotated[float, Option(help="How long to train.")] = 2,
    steps: Annotated[
        int | None, Option(help="Train for so many steps instead, which a seed repeats.")
    ] = None,
    start: Annotated[
        Path | None, Option("--from", help="The model to go on from. Default: the starter.")
    ] = None,
    flower_size: Annotated[
        str | None, Option(help="A flower's width, such as 20px. Default: the labels' median.")
    ] = None,
    image: options.Image = None,
    bands: options.Bands = None,
    seed: Annotated[int, Option(help="The seed of all that is random.")] = 0,
    device: options.Device = "auto",
) -> None:
    """Train a model of your own species on labelled images."""
    import napari_anthesis as na

    with progress_bar() as progress:
        model = na.train(
            dataset,
            output,
            architecture=architecture,
            minutes=minutes,
            steps=steps,
            start=start,
            flower_size=flower_size,
            image=image or None,
            bands=bands,
            seed=seed,
            device=device,
            progress=progress,
        )
    typer.echo(
        f"Wrote {output}, for flowers of {model.card['flower_size']}. {model.card['verdict']}"
    )


def evaluate(
    dataset: options.Dataset,
    model: options.Model = None,
    predictions: Annotated[
        Path | None, Option(help="Judge this box file or COCO results list instead of a model.")
    ] = None,
    iou: Annotated[float, Option(help="The least overlap of a hit.")] = 0.5,
    centre: Annotated[
        float | None, Option(help="Match by centres within so many pixels instead.", metavar="PX")
    ] = None,
    ignore_species: Annotated[
        bool, Option("--ignore-species", help="Judge the boxes alone.")
    ] = False,
    threshold: options.Threshold = None,
    flower_size: options.FlowerSize = None,
    image: options.Image = None,
    bands: options.Bands = None,
    device: options.Device = "auto",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Judge a model or predictions against labelled images."""
    import napari_anthesis as na

    with progress_bar() as progress:
        scores = na.evaluate(
            dataset,
            model,
            predictions=predictions,
            iou=iou,
            centre=centre,
            ignore_species=ignore_species,
            threshold=threshold,
            flower_size=flower_size,
            image=image or None,
            bands=bands,
            device=device,
            progress=progress,
        )
    if as_json:
        typer.echo(json.dumps(dataclasses.asdict(scores)))
    else:
        _report(dataclasses.asdict(scores))


def convert(
    source: Annotated[
        Path, typer.Argument(help="A label file, a folder of them, or a survey file.")
    ],
    output: Annotated[Path, typer.Argument(help="A file, or a new folder.")],
    format: options.Format = None,
    image: options.Image = None,
    flower_size: Annotated[
        str | None, Option(help="The size of box for clicked points, such as 20px.")
    ] = None,
    copy_images: Annotated[bool, Option(help="Put the images in a new folder too.")] = True,
) -> None:
    """Write labels in another format."""
    import napari_anthesis as na

    na.convert(
        source,
        output,
        format=format,
        image=image or None,
        flower_size=flower_size,
        copy_images=copy_images,
    )
    note(f"Wrote {output}")


def _report(scores: dict[str, Any]) -> None:
    for name, value in scores.items():
        shown = f"{value:.3f}" if isinstance(value, float) else "-" if value is None else value
        typer.echo(f"{name.replace('_', ' '):18}{shown}")
