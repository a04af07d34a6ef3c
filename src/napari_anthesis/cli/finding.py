"""The commands that find and count flowers."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from napari_anthesis.cli import options
from napari_anthesis.cli.console import note, progress_bar, summarise
from napari_anthesis.files import check_apart, check_counts_file


def detect(
    images: Annotated[list[Path], Argument(help="Mosaics, photos or folders of them.")],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="The boxes: .csv, .json (COCO), .xml (VOC), .txt (YOLO), .geojson, .gpkg or "
            ".anthesis.",
        ),
    ],
    model: options.Model = None,
    flower_size: options.FlowerSize = None,
    date: options.Date = None,
    phenology: options.Phenology = None,
    threshold: options.Threshold = None,
    region: Annotated[
        Path | None, Option(help="Search only inside the polygons of this map file.")
    ] = None,
    bands: options.Bands = None,
    min_ndvi: options.MinNdvi = None,
    counts: Annotated[Path | None, Option(help="Also write the counts to this .csv file.")] = None,
    format: options.Format = None,
    survey: Annotated[
        Path | None,
        Option(
            help="The survey file that keeps the run. Default: the output's name with .anthesis."
        ),
    ] = None,
    tile: Annotated[
        int | None, Option(help="The most pixels along a tile. It does not change the result.")
    ] = None,
    device: options.Device = "auto",
    precision: Annotated[str, Option(help="auto (half where that is faster) or full.")] = "auto",
) -> None:
    """Find flowers and write their boxes. The same command resumes a run that was stopped."""
    import napari_anthesis as na
    from napari_anthesis.store.database import SUFFIX
    from napari_anthesis.store.export import check_export

    mosaics = na.open_images(images, bands=bands)
    check_export(output, [mosaic.info for mosaic in mosaics], format)
    check_apart(output, [region, phenology])
    if counts is not None:
        check_counts_file(counts, [output, phenology])
    with progress_bar() as progress:
        run = na.detect(
            mosaics,
            model,
            flower_size=flower_size,
            date=date,
            phenology=phenology,
            threshold=threshold,
            region=region,
            min_ndvi=min_ndvi,
            survey=survey or output.absolute().with_suffix(SUFFIX),
            tile=tile,
            device=device,
            precision=precision,
            progress=progress,
        )
    na.write_boxes(run, output, format=format)
    table = na.count(run)
    if counts is not None:
        table.to_csv(counts)
    summarise(run, table)


def count(
    flowers: Annotated[Path, Argument(help="A survey file or a box file.")],
    output: Annotated[Path, Option("--output", "-o", help="The counts, a .csv file.")],
    image: Annotated[
        list[Path] | None,
        Option(help="For a box file: the images, or their folder, that were searched."),
    ] = None,
    date: options.Date = None,
    phenology: options.Phenology = None,
    threshold: options.Threshold = None,
) -> None:
    """Count each species in each image, with the area seen and flowers per m2."""
    import napari_anthesis as na

    check_counts_file(output, [flowers, phenology])
    with progress_bar() as progress:
        table = na.count(
            flowers,
            image=image or None,
            threshold=threshold,
            date=date,
            phenology=phenology,
            progress=progress,
        )
    table.to_csv(output)
    note(f"Wrote {output}")


def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the meadow and the results.")
    ] = Path("anthesis-demo"),
    window: Annotated[
        bool, Option(help="Open napari on the result, where there is a screen.")
    ] = True,
) -> None:
    """Draw a meadow, find its flowers, write counts and boxes, and show them."""
    import napari_anthesis as na
    from napari_anthesis.datasets.drawn.meadow import write_meadow

    note("Drawing a meadow. It is not a photograph; its place and date are made up.")
    meadow = output / "drawn-meadow.tif"
    drawn = write_meadow(meadow)
    boxes, counts = output / "drawn-meadow-boxes.csv", output / "drawn-meadow-counts.csv"
    survey = meadow.with_suffix(".anthesis")
    detect([meadow], boxes, counts=counts, survey=survey)
    na.write_boxes(na.open_run(survey), boxes.with_suffix(".gpkg"))
    typer.echo(f"{len(drawn)} flowers were drawn. The meadow, boxes and counts are in {output}")
    if not window:
        return
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        note("There is no screen, so napari is not opened.")
    elif not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        note("napari needs Qt for its window. Install this package with its [all] extra.")
    else:
        import napari

        viewer = napari.Viewer()
        viewer.open(survey, plugin="napari-anthesis")
        viewer.window.add_plugin_dock_widget("napari-anthesis", "Detect")
        napari.run()
