import datetime as dt

import numpy as np
import pytest
from helpers import UTM, lawn, lawn_set, write_coco, write_tiff
from PIL import ExifTags, Image
from rasterio.transform import Affine

import napari_anthesis as na
from napari_anthesis.datasets.hold_out import hold_out
from napari_anthesis.datasets.neighbours import neighbourhoods
from napari_anthesis.errors import AnthesisWarning

PARTS = ("train", "val", "test")
DATES = ("2024-04-01", "2024-05-01", "2024-06-01")


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    """240 photos on three dates, with up to 14 flowers of each of two species."""
    folder, rng = tmp_path_factory.mktemp("season"), np.random.default_rng(0)
    images = [{"file_name": f"{n}.png", "date_captured": DATES[n % 3]} for n in range(240)]
    for image in images:
        Image.new("RGB", (32, 32)).save(folder / image["file_name"])
    boxes = [
        (n, s, 4, 4, 9, 9) for n in range(240) for s in (0, 1) for _ in range(rng.integers(15))
    ]
    return write_coco(folder / "labels.json", images, boxes)


def groups(labels):
    dataset = na.read_labels(labels)
    return neighbourhoods(dataset, list(dataset.areas())).tolist()


def test_the_papers_numbers_balanced_over_dates(season, tmp_path, anthesis):
    code, table, _ = anthesis("split", season, tmp_path / "out", "--per-species", "550/100/50")
    assert (code, table.split()[-8:]) == (0, ["a", "550", "100", "50", "b", "550", "100", "50"])
    parts = [na.read_labels(tmp_path / "out" / part) for part in PARTS]
    names = [image.name for part in parts for image in part.images]
    assert len(names) == len(set(names))
    for part in parts:
        months = np.array([image.date.month for image in part.images])[part.boxes.images]
        for species in (0, 1):
            shares = np.bincount(months[part.boxes.species == species])[4:] / (len(months) / 2)
            np.testing.assert_allclose(shares, 1 / 3, atol=0.07)


def test_by_default_every_photo_is_used_and_a_seed_repeats(season, tmp_path):
    def test_part(name, seed):
        table = na.split(season, tmp_path / name, seed=seed)
        np.testing.assert_allclose(
            table.div(table.sum(axis=1), axis=0), [(0.7, 0.15, 0.15)] * 2, atol=0.01
        )
        assert len(list(tmp_path.glob(f"{name}/*/*.png"))) == 240
        return {file.name for file in (tmp_path / name / "test").iterdir()}

    assert test_part("a", 1) == test_part("b", 1) != test_part("c", 2)


def test_numbers_that_cannot_be_had_are_said(tmp_path):
    with pytest.warns(AnthesisWarning, match="no nearer.*red 12/3/3"):
        na.split(lawn_set(tmp_path / "set", range(6)), tmp_path / "out", per_species=(550, 100, 50))


def test_tiles_of_one_photo_stay_together_in_splits_and_held_out_ground(tmp_path):
    na.slice_images(lawn_set(tmp_path / "set", range(12), flowers=16), tmp_path / "tiles", tile=80)
    na.split(tmp_path / "tiles", tmp_path / "out")
    parts = [na.read_labels(tmp_path / "out" / part) for part in PARTS]
    for sets in (parts, hold_out(na.read_labels(tmp_path / "tiles"), 0, {})):
        photos = [{image.name.partition("_")[0] for image in part.images} for part in sets]
        assert sum(map(len, photos)) == len(set.union(*photos)) == 12
    assert len(set(groups(tmp_path / "out/train"))) == len(parts[0].images) / 4


def test_neighbouring_ground_on_any_date_and_in_any_crs(tmp_path):
    """Images of 0.64 m, of which the first three form a chain."""
    for n, x in enumerate((0, 2, 4.5, 10)):
        place = Affine(0.01, 0, 500_000 + x, 0, -0.01, 5_760_000)
        write_tiff(tmp_path / f"{n}.tif", lawn(64, 64), crs=UTM["crs"], transform=place)
    longitude, latitude = na.open_mosaic(tmp_path / "3.tif").info.georeference.to_map(
        np.zeros(2), "EPSG:4326"
    )
    place = Affine(1e-7, 0, longitude, 0, -1e-7, latitude)
    write_tiff(tmp_path / "4.tif", lawn(64, 64), crs="EPSG:4326", transform=place)
    assert groups(write_coco(tmp_path / "l.json", [f"{n}.tif" for n in range(5)], [])) == [
        0,
        0,
        0,
        1,
        1,
    ]


def test_drone_photos_that_overlap_and_roboflows_copies(tmp_path):
    """From 12 m up, photos 15 m apart overlap, and those 60 m apart do not."""
    names = ["0.jpg", "1.jpg", "2.jpg", "a_jpg.rf.11.jpg", "a_jpg.rf.22.jpg", "b_jpg.rf.33.jpg"]
    for name, seconds in zip(names, (0.0, 0.5, 2.5, None, None, None), strict=True):
        exif = Image.Exif()
        if seconds is not None:
            exif[ExifTags.IFD.GPSInfo] = {
                1: "N",
                2: (69.0, 0.0, seconds),
                3: "W",
                4: (139.0, 0.0, 0.0),
            }
        Image.new("RGB", (32, 32)).save(
            tmp_path / name, exif=exif, xmp=b'<a drone-dji:RelativeAltitude="+12.0"/>'
        )
    assert groups(write_coco(tmp_path / "l.json", names, [])) == [0, 0, 1, 2, 2, 3]


@pytest.mark.parametrize(
    "text",
    [
        "image,date,group\n0.png,2024-06-14,bed 1\n1.png,,\n2.png,2024-06-15,bed 1\n",
        "Photos\n\nFile;Date;GROUP\n2.PNG;15.06.2024;Bed  1\n0.png;14 June 2024;bed 1\nx.png;;\n",
    ],
)
def test_dates_and_groups_from_the_table(tmp_path, text):
    folder = lawn_set(tmp_path / "set", range(3))
    (folder / "images.csv").write_text(text)
    dates = [image.date for image in na.read_labels(folder).images]
    assert dates == [dt.date(2024, 6, 14), None, dt.date(2024, 6, 15)]
    assert groups(folder) == [0, 1, 0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("image,date\n0.png,05/06/2024", {}, "line 2: The date '05/06/2024' may be"),
        ("image,group\n0.png,a\n0.png,b", {}, "line 3: 0.png has another date or group"),
        ("image,group\n0.png,a\n1.png,a", {}, "only 2 separate"),
        ("image", {"per_species": "70/30"}, "Give three"),
        ("image", {"gap": -1}, "0 or more"),
    ],
)
def test_a_split_that_cannot_be_made_writes_nothing(tmp_path, table, options, message):
    folder = lawn_set(tmp_path / "set", range(3))
    (folder / "images.csv").write_text(table)
    with pytest.raises(na.AnthesisError, match=message):
        na.split(folder, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
    with pytest.raises(na.AnthesisError, match="already there"):
        na.split(folder, folder)
