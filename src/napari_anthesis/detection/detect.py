"""From images to a run."""

from __future__ import annotations

import hashlib
import time
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_anthesis.dates import Date
from napari_anthesis.detection.engine import Engine
from napari_anthesis.detection.scaled import Scaled
from napari_anthesis.detection.seams import Seams
from napari_anthesis.detection.sizing import find_flower_size
from napari_anthesis.detection.tiles import TileJob, plan_tiles
from napari_anthesis.errors import AnthesisError, listed, warn
from napari_anthesis.files import PathLike, check_writable
from napari_anthesis.imagery.flower_size import FlowerSize
from napari_anthesis.imagery.mosaic import band_order
from napari_anthesis.imagery.opening import open_images
from napari_anthesis.imagery.region import place_region
from napari_anthesis.imagery.vegetation import check_ndvi
from napari_anthesis.models.device import Device
from napari_anthesis.models.model import Model, load_model
from napari_anthesis.phenology.curves import Curves
from napari_anthesis.progress import Meter, Progress, silent
from napari_anthesis.store.database import SUFFIX
from napari_anthesis.store.places import in_force
from napari_anthesis.store.reading import GIVEN, Method, Reading
from napari_anthesis.store.run import Planned, Run, Searched
from napari_anthesis.store.survey import Survey, Tile
from napari_anthesis.version import __version__

_TILES = range(64, 8193)
_SAVE_EVERY = 0.5


def detect(
    images: Any,
    model: PathLike | Model | None = None,
    *,
    flower_size: str | float | None = None,
    date: Date | None = None,
    phenology: PathLike | Curves | None = None,
    threshold: float | None = None,
    region: Any = None,
    bands: str | Sequence[str] | None = None,
    min_ndvi: float | None = None,
    survey: PathLike | None = None,
    tile: int | None = None,
    batch: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress = silent,
) -> Run:
    """Find the flowers in images of any size.

    Parameters
    ----------
    images : path, folder, Mosaic, array, or a list of them
    model : path or Model, optional
        Without one the starter runs, which tells colour groups and not species.
    flower_size : str, optional
        A flower's width, such as ``"20px"`` or ``"3cm"``. Without it, one size
        for all the images is found from samples.
    date : str or date, optional
        The capture date, in place of the one in the images' metadata.
    phenology : path, optional
        Flowering curves, which reweight each flower's species and remove none. By
        default the model's own, if it has any; ``"none"`` leaves species to the image.
    threshold : float, optional
        The least score of an accepted box, in place of the model's own.
    region : path, shapely geometry or (xmin, ymin, xmax, ymax), optional
        Search only here. A file is on the map; the others are in pixels.
    bands : str, optional
        The images' bands in order, such as ``"blue,green,red,nir"``.
    min_ndvi : float, optional
        Reject boxes on bare ground, where hardly any pixel around reaches this NDVI.
    survey : path, optional
        A ``.anthesis`` file that takes each tile as it is done. The same call
        then resumes a stopped run, or reuses a finished one.
    tile, batch : int, optional
        The most pixels along a tile at the model's scale, and tiles at a time.
        They change speed and memory, not the result.
    device : {"auto", "cpu", "cuda", "mps"}
    precision : {"auto", "full"}
        ``"auto"`` uses half precision where the device is faster with it.
    progress : callable, optional
        Its steps bring the plan of the run, then boxes of every score as they are found.
    """
    if tile is not None and tile not in _TILES:
        raise AnthesisError(
            f"A tile of {tile} px is out of range. Give {_TILES[0]} to {_TILES[-1]}."
        )
    if batch is not None and batch < 1:
        raise AnthesisError(f"A batch of {batch} tiles is out of range. Give 1 or more.")
    mosaics = open_images(images, bands=bands)
    infos = tuple(mosaic.identified() for mosaic in mosaics)
    size = None if flower_size in (None, "", "auto") else FlowerSize.parse(flower_size or 0)
    detector = load_model(model)
    mosaics = detector.reading(mosaics)
    reading = Reading(detector.threshold).changed(threshold, date, phenology)
    method = Method(
        detector.label,
        detector.species,
        detector.note,
        *("", "", ""),
        __version__,
        band_order(mosaics) if any(m.bands_given for m in mosaics) else None,
        min_ndvi,
        detector.fusion,
    )
    method = replace(method, fed=reading.digest(infos, method))
    reading.check(infos, method, method.species)
    regions = place_region(region, infos)
    outlines = [None if shape is None else shape.wkt for shape in regions]
    for mosaic in mosaics:
        mosaic.band_indices(detector.bands)
        if min_ndvi is not None:
            check_ndvi(mosaic, min_ndvi)
        if size is not None:
            size.in_pixels(mosaic.info)
    engine = Engine(detector, Device.choose(device, precision), batch)
    tile = tile or engine.tile
    store = _survey(survey)

    depends = [
        __version__,
        method.model,
        method.species,
        method.fusion and (method.fusion.curves, method.fed),
        size,
        outlines,
        min_ndvi,
        tile,
        str(engine.device),
    ]
    # A run in memory is never resumed, but may be saved beside other runs.
    depends += [mosaic.fingerprint() for mosaic in mosaics] if store.path else [uuid.uuid4().hex]
    key = hashlib.sha256(repr(depends).encode()).hexdigest()[:24]
    if begun := store.begun(key):
        method, searched = begun.method, begun.searched
    else:
        size, origin = (size, GIVEN) if size else find_flower_size(mosaics, engine, progress)
        method = replace(
            method, flower_size=str(size), flower_size_from=origin, device=str(engine.device)
        )
        searched = tuple(
            Searched(size.in_pixels(i), o) for i, o in zip(infos, outlines, strict=True)
        )
    scaled = [Scaled.of(m, detector, s.flower_px) for m, s in zip(mosaics, searched, strict=True)]
    fed = (
        reading.flowering(infos, method, method.species).tolist()
        if method.fed
        else [()] * len(infos)
    )
    jobs = [
        replace(job, min_ndvi=min_ndvi, flowering=tuple(fed[job.image]))
        for job in plan_tiles(scaled, regions, tile, engine.lanes)
    ]
    run = Run(infos, searched, method, reading, store, key)
    store.begin(run, len(jobs))
    if changed := store.history(run).outgrown():
        warn(
            f"{listed(changed)} has another size than when it was corrected, so those corrections "
            "do not apply."
        )
    _search(run, jobs, engine, progress)
    return replace(store.run(key), reading=reading)


def _survey(path: PathLike | None) -> Survey:
    if path is None:
        return Survey()
    file = in_force(Path(path).expanduser())
    if file.suffix.lower() != SUFFIX:
        raise AnthesisError(f"{path} is not named as a survey file. End its name with {SUFFIX}.")
    check_writable(file)
    return Survey(file)


def _search(run: Run, jobs: Sequence[TileJob], engine: Engine, progress: Progress) -> None:
    """Do the jobs that are not yet in the survey, and save them as they finish."""
    finished = run.survey.finished(run.key)
    left = [job for job in jobs if (job.image, *job.window[:2]) not in finished]
    task = f"{'Resuming' if finished and left else 'Detecting'} on {engine.device}"
    meter = Meter(progress, task, len(jobs), len(jobs) - len(left))
    meter.advance(0, Planned(run.sources, run.searched, run.method, run.reading))
    seams = Seams(jobs, engine.model.net)
    wanted = progress is not silent or (left and engine.model.net.seam)
    for boxes in run.survey.found(run.key) if wanted else ():
        seams.remember(boxes)
        meter.advance(0, boxes)
    unsaved: list[Tile] = []
    saved = time.monotonic()
    try:
        with closing(engine.run(left)) as tiles:
            for found in tiles:
                tile = replace(found, boxes=seams.new(found.boxes))
                unsaved.append(tile)
                if time.monotonic() - saved > _SAVE_EVERY:
                    run.survey.add(run.key, unsaved)
                    unsaved, saved = [], time.monotonic()
                meter.advance(1, tile.boxes)
    finally:
        run.survey.add(run.key, unsaved)
