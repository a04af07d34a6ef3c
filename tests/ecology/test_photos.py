import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from helpers import RED, lawn
from PIL import ExifTags, Image

import napari_anthesis as na
from napari_anthesis.errors import AnthesisWarning

TAG = ExifTags.Base
SENSOR = {  # 13.2 mm across, behind a lens of 8.8 mm
    TAG.FocalLength: 8.8,
    TAG.FocalPlaneXResolution: 300 / 1.32,
    TAG.FocalPlaneResolutionUnit: 3,
    TAG.ExifImageWidth: 300,
    TAG.ExifImageHeight: 200,
}
FILM = {TAG.FocalLengthIn35mmFilm: 24}


def photo(path, lens, *, drone=True, pitch=-90, yaw=90):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update(lens)
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (69, 30, 0), 3: "W", 4: (139, 0, 0)})
    tags = {"RelativeAltitude": "+10.00", "GimbalPitchDegree": pitch, "GimbalYawDegree": yaw}
    xmp = " ".join(f'drone-dji:{name}="{value}"' for name, value in tags.items() if drone)
    Image.fromarray(lawn(200, 300, [(50, 50, RED)])).save(
        path, exif=exif, xmp=xmp.encode(), quality=95
    )
    return path


def red(path, **options):
    return na.count(na.detect(path, flower_size=16), **options).query("species == 'red or pink'")


@pytest.mark.parametrize("lens", [SENSOR, FILM, SENSOR | FILM | {TAG.FocalPlaneXResolution: 4000}])
def test_a_drone_photo_has_an_area_and_a_place(tmp_path, lens):
    for name in ("a.jpg", "b.jpg"):
        photo(tmp_path / name, lens)
    table = red(tmp_path)
    assert table["count"].tolist() == [1, 1]
    row = table.iloc[0]
    assert (row["area_m2"], row["per_m2"]) == pytest.approx((15 * 10, 1 / 150), rel=1e-3)
    assert (row["longitude"], row["latitude"], row["height_m"]) == (-139, 69.5, 10)
    table.save(tmp_path / "a.gpkg")
    west, south, east, north = shapely.from_wkb(pyogrio.raw.read(tmp_path / "a.gpkg")[2][0]).bounds
    sides = pyproj.Geod(ellps="WGS84").inv([west] * 2, [south] * 2, [east, west], [south, north])[2]
    np.testing.assert_allclose(sides, (10, 15), rtol=1e-3)


@pytest.mark.parametrize(
    ("lens", "pitch"),
    [
        (FILM, -45),
        ({}, -90),
        (FILM | {TAG.DigitalZoomRatio: 2}, -90),
        (SENSOR | {TAG.ExifImageHeight: 300}, -90),
    ],
)
def test_no_area_is_guessed_for_a_tilted_zoomed_or_cropped_photo(tmp_path, lens, pitch):
    path = photo(tmp_path / "a.jpg", lens, pitch=pitch)
    assert red(path)["area_m2"].isna().all()
    with pytest.warns(AnthesisWarning, match="has no area"):
        assert red(path, height=2)["area_m2"].isna().all()


def test_a_height_gives_any_photo_its_area(tmp_path):
    path = photo(tmp_path / "a.jpg", FILM, drone=False)
    assert red(path)["area_m2"].isna().all()
    assert red(path, height=2)["area_m2"].item() == pytest.approx(3 * 2)
