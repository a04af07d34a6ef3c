"""Small generated inputs. TIFFs are written by GDAL, not by the library that reads them."""

import json
import os
import subprocess
import sys
import warnings

import numpy as np
import pyogrio
import rasterio
import shapely
from PIL import Image, ImageDraw
from rasterio.transform import Affine
from scipy.spatial import KDTree

from napari_anthesis.boxes import Boxes
from napari_anthesis.imagery.raster import Window

UTM = {"crs": "EPSG:32631", "transform": Affine(0.01, 0, 500_000, 0, -0.01, 5_760_000)}
RED, BLUE, YELLOW = (235, 40, 90), (110, 80, 235), (250, 220, 20)


def write_tiff(path, pixels, mask=None, overviews=(), colorinterp=None, tags=None, **options):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    count, height, width = bands.shape
    profile = {"driver": "GTiff", "count": count, "height": height, "width": width} | options
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with rasterio.open(path, "w", dtype=bands.dtype, **profile) as file:
            if colorinterp:
                file.colorinterp = [rasterio.enums.ColorInterp[name] for name in colorinterp]
            file.write(bands)
            file.update_tags(**tags or {})
            if mask is not None:
                file.write_mask(mask)
            if overviews:
                file.build_overviews(overviews)
    return path


def write_plots(path, plots, place, crs=None, fields=None):
    """Write polygons, given by name in the pixels of a georeference, in any CRS."""
    shapes = shapely.transform(list(plots.values()), lambda xy: place.to_map(xy, crs))
    fields = fields or {"Plot": list(plots)}
    columns = [np.array(v, object if isinstance(v[0], str) else None) for v in fields.values()]
    options = {"layer": "plots", "geometry_type": "Unknown", "crs": crs or place.crs}
    pyogrio.raw.write(path, shapely.to_wkb(shapes), columns, list(fields), **options)
    return path


def lawn(height, width, flowers=(), size=16):
    """Grass with plain five-petalled flowers at (x, y, colour)."""
    rng = np.random.default_rng(0)
    shade = Image.fromarray(rng.uniform(0.6, 1.3, (height // 3 + 1, width // 3 + 1)))
    grass = np.asarray(shade.resize((width * 4, height * 4)))[..., None] * (55, 100, 35)
    picture = Image.fromarray(grass.astype(np.uint8))
    brush = ImageDraw.Draw(picture)
    for x, y, colour, *own in flowers:
        radius = 2 * (own[0] if own else size)
        for turn in np.arange(5) * 2 * np.pi / 5:
            at = (4 * x + 0.55 * radius * np.cos(turn), 4 * y + 0.55 * radius * np.sin(turn))
            brush.circle(at, 0.48 * radius, colour, tuple(int(0.85 * c) for c in colour))
        brush.circle((4 * x, 4 * y), 0.2 * radius, (230, 170, 20))
    return np.array(picture.reduce(4))


def pixels_of(mosaic, level=0):
    height, width, _ = mosaic.levels[level].shape
    return mosaic.read(Window(0, 0, width, height), mosaic.colour_bands, level)


def assert_same_flowers(found, expected, within):
    """Each expected centre has one box, and there are no others."""
    expected = expected.centres if isinstance(expected, Boxes) else np.array(expected, float)
    assert len(found) == len(expected) > 0
    distance, nearest = KDTree(found.centres).query(expected)
    assert distance.max() <= within
    assert len(set(nearest)) == len(expected)


def python(code, *arguments, **options):
    """Run code in a new process, as a user's script."""
    return subprocess.run(
        [sys.executable, "-c", code, *map(os.fspath, arguments)],
        capture_output=True,
        text=True,
        check=False,
        **options,
    )


def write_coco(path, images, boxes, names=("a", "b")):
    """Write COCO by hand. Boxes are (image, species, x, y, width, height) and perhaps a dict."""
    content = {
        "images": [
            {"id": n} | (image if isinstance(image, dict) else {"file_name": image})
            for n, image in enumerate(images)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
        "annotations": [
            {"id": n, "image_id": image, "category_id": species, "bbox": [x, y, w, h]}
            | {"area": w * h, "iscrowd": 0}
            | dict(*more)
            for n, (image, species, x, y, w, h, *more) in enumerate(boxes, 1)
        ],
    }
    path.write_text(json.dumps(content, default=np.generic.item))
    return path


def lawn_set(folder, seeds, side=128, flowers=6):
    """A COCO set of lawns with red and blue flowers."""
    folder.mkdir(parents=True)
    grid = [(x, y) for x in range(20, side - 12, 28) for y in range(20, side - 12, 28)]
    boxes = []
    for number, seed in enumerate(seeds):
        rng = np.random.default_rng(seed)
        places = rng.permutation(grid)[:flowers] + rng.integers(-4, 5, (flowers, 2))
        drawn = [(x, y, (RED, BLUE)[n % 2]) for n, (x, y) in enumerate(places)]
        Image.fromarray(lawn(side, side, drawn)).save(folder / f"{seed}.png")
        boxes += [(number, n % 2, x - 8, y - 8, 16, 16) for n, (x, y) in enumerate(places)]
    write_coco(folder / "labels.json", [f"{seed}.png" for seed in seeds], boxes, ("red", "blue"))
    return folder
