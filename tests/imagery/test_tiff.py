import datetime as dt
import pickle
import struct

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from helpers import UTM, pixels_of, write_tiff
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_anthesis as na
from napari_anthesis.imagery.raster import Window

TILED = {"tiled": True, "blockxsize": 128, "blockysize": 64}


@pytest.fixture(scope="module")
def picture(scene):
    return scene.pixels[:301, :411]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"blockysize": 301},
        {"blockysize": 1, "compress": "lzw"},
        {"blockysize": 7, "compress": "deflate", "predictor": 2},
        {"interleave": "band"},
        TILED,
        TILED | {"interleave": "band", "compress": "zstd"},
        TILED | {"bigtiff": "yes"},
        TILED | {"endianness": "big", "compress": "packbits"},
        TILED | {"compress": "webp", "webp_lossless": True},
        TILED | {"compress": "lerc_zstd"},
        {"blockysize": 7, "compress": "lerc_deflate", "interleave": "band"},
    ],
    ids=str,
)
def test_layouts_give_the_same_pixels(tmp_path, picture, options):
    mosaic = na.open_mosaic(write_tiff(tmp_path / "a.TIF", picture, **options))
    for opened in (mosaic, pickle.loads(pickle.dumps(mosaic))):
        np.testing.assert_array_equal(pixels_of(opened).pixels, picture)
    assert mosaic.info.georeference is None


@pytest.mark.parametrize(
    "options",
    [TILED, TILED | {"photometric": "ycbcr"}, {"blockysize": 16}, TILED | {"interleave": "band"}],
)
def test_jpeg_agrees_with_gdal(tmp_path, picture, options):
    path = write_tiff(tmp_path / "a.tif", picture, compress="jpeg", **UTM, **options)
    with rasterio.open(path) as file:
        expected = np.moveaxis(file.read(), 0, 2).astype(int)
    assert np.abs(pixels_of(na.open_mosaic(path)).pixels - expected).mean() < 3


@pytest.fixture(scope="module")
def tiled(tmp_path_factory, picture):
    return na.open_mosaic(write_tiff(tmp_path_factory.mktemp("t") / "a.tif", picture, **TILED))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(-60, 450), st.integers(-60, 340), st.integers(1, 200), st.integers(1, 200))
def test_any_window(tiled, picture, x, y, width, height):
    padded = np.pad(
        np.dstack([picture, np.ones(picture.shape[:2], np.uint8)]), [(300, 300)] * 2 + [(0, 0)]
    )
    expected = padded[y + 300 : y + 300 + height, x + 300 : x + 300 + width]
    pixels, valid = tiled.read(Window(x, y, x + width, y + height), (0, 1, 2))
    np.testing.assert_array_equal(pixels, expected[..., :3])
    np.testing.assert_array_equal(True if valid is None else valid, expected[..., 3] > 0)


@pytest.mark.parametrize(
    ("scale", "dtype"),
    [(257, "u2"), (4095 / 255, "u2"), (1 / 255, "f4"), (1, "f4"), (1, "i2"), (1, "f8")],
)
@pytest.mark.parametrize("order", ["little", "big"])
def test_one_scaling_for_the_whole_image(tmp_path, picture, scale, dtype, order):
    picture = picture.copy()
    picture[:, :256] //= 8
    values = picture * float(scale)
    values = (values if dtype[0] == "f" else values.round()).astype(dtype)
    mosaic = na.open_mosaic(write_tiff(tmp_path / "a.tif", values, endianness=order))
    dark = mosaic.read(Window(0, 0, 100, 100), (0, 1, 2)).pixels
    np.testing.assert_array_equal(dark, picture[:100, :100])
    np.testing.assert_array_equal(pixels_of(mosaic).pixels, picture)


@pytest.mark.parametrize(
    "kind",
    [
        "alpha",
        "internal",
        "external",
        "nodata",
        "white",
        "six",
        "nan",
        "sparse",
        "cog",
        "colour",
        "rounded",
        "lerc alpha",
        "lerc nan",
    ],
)
def test_ground_that_is_not_there(tmp_path, picture, kind):
    valid = np.ones(picture.shape[:2], bool)
    valid[:128, :256] = False
    path, alpha = tmp_path / "a.tif", valid * np.uint8(255)

    def filled(value, dtype=np.uint8):
        return np.where(valid[..., None], picture.clip(1), value).astype(dtype)

    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=kind != "external"):
        if kind == "alpha":
            write_tiff(path, np.dstack([filled(255), alpha]), photometric="rgb", alpha="yes")
        elif kind in ("internal", "external", "cog"):
            write_tiff(path, filled(255), alpha, **TILED, **UTM)
        elif kind in ("nodata", "white"):
            write_tiff(path, filled(255 * (kind == "white")), nodata=255 * (kind == "white"))
        elif kind == "colour":
            write_tiff(path, filled((255, 0, 255)), tags={"NODATA_VALUES": "255 0 255"})
        elif kind == "rounded":
            write_tiff(path, filled(np.finfo("f4").min, "f4"), nodata=-3.40282e38)
        elif kind == "lerc alpha":
            options = {"photometric": "rgb", "alpha": "yes", "compress": "lerc", "tiled": True}
            write_tiff(path, np.dstack([filled(255), alpha]), **options)
        elif kind == "lerc nan":
            write_tiff(path, filled(np.nan, "f4"), compress="lerc")
        elif kind == "six":
            names = ["red", "green", "blue", "undefined", "undefined", "alpha"]
            write_tiff(path, np.dstack([filled(255), picture[..., :2], alpha]), colorinterp=names)
        elif kind == "nan":
            write_tiff(path, filled(np.nan, np.float32))
        else:
            write_tiff(path, filled(0), sparse_ok=True, **TILED)
    if kind == "cog":
        rasterio.shutil.copy(path, path := tmp_path / "cog.tif", driver="COG", blocksize=128)
    patch = pixels_of(na.open_mosaic(path))
    np.testing.assert_array_equal(patch.valid, valid)
    np.testing.assert_array_equal(patch.pixels, filled(0))


def test_nan_in_one_band_of_lerc(tmp_path, picture):
    values = picture.astype("f4")
    values[:9, :, 1] = np.nan
    patch = pixels_of(na.open_mosaic(write_tiff(tmp_path / "a.tif", values, compress="lerc")))
    np.testing.assert_array_equal(patch.valid, ~np.isnan(values).any(2))
    np.testing.assert_array_equal(patch.pixels[9:], picture[9:])


def test_an_overexposed_white_flower_is_not_nodata(tmp_path, picture):
    picture = picture.copy()
    picture[100:120, 200:220] = picture[:, :5] = 255
    patch = pixels_of(na.open_mosaic(write_tiff(tmp_path / "a.tif", picture, nodata=255)))
    assert patch.valid[:, 5:].all()
    assert not patch.valid[:, :5].any()


@pytest.mark.parametrize("external", [False, True])
def test_overviews_with_their_masks(tmp_path, picture, external):
    mask = np.full(picture.shape[:2], 255, np.uint8)
    mask[:, :200] = 0
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=not external):
        path = write_tiff(tmp_path / "a.tif", picture, mask, **TILED, **UTM)
    with rasterio.Env(TIFF_USE_OVR=external), rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4])
    mosaic = na.open_mosaic(path)
    assert path.with_name("a.tif.ovr").exists() == external
    assert [level.shape[:2] for level in mosaic.levels] == [(301, 411), (151, 206), (76, 103)]
    assert pixels_of(mosaic, 2).valid.mean() == pytest.approx(211 / 411, abs=0.02)


def test_grey_and_palette(tmp_path, picture):
    grey = pixels_of(na.open_mosaic(write_tiff(tmp_path / "g.tif", picture[..., 0]))).pixels
    np.testing.assert_array_equal(grey, picture[..., [0, 0, 0]])
    path = write_tiff(tmp_path / "p.tif", np.eye(4, dtype=np.uint8), photometric="palette", **UTM)
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {0: (0, 0, 255), 1: (255, 0, 0)})
    assert pixels_of(na.open_mosaic(path)).pixels[0, :2].tolist() == [[255, 0, 0], [0, 0, 255]]


def test_bands_are_found_by_name(tmp_path, picture):
    stored = picture[..., [2, 1, 0, 0, 1]]
    path = write_tiff(tmp_path / "a.tif", stored, photometric="minisblack", **UTM)
    np.testing.assert_array_equal(
        pixels_of(na.open_mosaic(path, bands="Blue, green,red")).pixels, picture
    )
    with rasterio.open(path, "r+") as file:
        file.descriptions = ("Blue", "Green", "Red", "Red edge", "NIR")
    np.testing.assert_array_equal(pixels_of(na.open_mosaic(path)).pixels, picture)
    with pytest.raises(na.AnthesisError, match="also needs blue"):
        na.detect(path, bands="nir,green,red")
    with pytest.raises(na.AnthesisError, match="has 5 bands"):
        na.open_mosaic(path, bands="a,b,c,d,e,f")


def test_every_frame_of_a_stack_is_opened(tmp_path, picture):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([picture, picture[::-1]]), photometric="rgb")
    first, second = na.open_images(tmp_path / "a.tif")
    assert (first.info.frame, second.info.frame) == (0, 1)
    np.testing.assert_array_equal(pixels_of(second).pixels, picture[::-1])
    with pytest.raises(na.AnthesisError, match="holds 2 images"):
        na.open_mosaic(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        ({}, None),
        ({"TIFFTAG_DATETIME": "2024:06:14 10:00:00"}, dt.date(2024, 6, 14)),
        ({"TIFFTAG_DATETIME": "2024:11:02 10:00:00", "TIFFTAG_SOFTWARE": "A stitcher"}, None),
        ({"ACQUISITIONDATETIME": "2023-05-06 09:00:00"}, dt.date(2023, 5, 6)),
    ],
)
def test_the_date_is_the_capture_date_or_none(tmp_path, picture, tags, date):
    assert na.open_mosaic(write_tiff(tmp_path / "a.tif", picture, tags=tags)).info.date == date


@pytest.mark.parametrize("share", [0, 0.00002, 0.5, 0.999])
def test_a_truncated_file_is_refused(tmp_path, picture, share):
    path = write_tiff(
        tmp_path / "a.tif", picture, np.full(picture.shape[:2], 255, np.uint8), **TILED
    )
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(na.AnthesisError, match=r"a\.tif.*cut short"):
        na.open_mosaic(path)


def test_a_damaged_tile_names_its_place(tmp_path, picture):
    path = write_tiff(tmp_path / "a.tif", picture, compress="deflate", **TILED)
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages[0].dataoffsets[5])
        file.write(bytes(50))
    with pytest.raises(na.AnthesisError, match="near x=128, y=64"):
        na.detect(path, flower_size=16)


def test_absurd_dimensions_are_refused(tmp_path, picture):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, picture)
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        for tag in (256, 257):
            file.seek(tiff.pages[0].tags[tag].valueoffset)
            file.write(struct.pack("<I", 2_000_000_000))
    with pytest.raises(na.AnthesisError, match="claims 2,000,000,000"):
        na.open_mosaic(path)


def test_a_file_that_changed_is_not_mixed_with_its_past(tmp_path, picture):
    mosaic = na.open_mosaic(write_tiff(tmp_path / "a.tif", picture))
    pixels_of(mosaic)
    write_tiff(tmp_path / "a.tif", picture[:200])
    with pytest.raises(na.AnthesisError, match="was changed"):
        pixels_of(mosaic)
    assert pixels_of(na.open_mosaic(tmp_path / "a.tif")).pixels.shape == (200, 411, 3)


def test_a_world_file_places_a_plain_tiff(tmp_path, picture):
    path = write_tiff(tmp_path / "a.tif", picture, profile="baseline", tfw="yes", **UTM)
    assert (tmp_path / "a.tfw").exists()
    for side in tmp_path.glob("*.aux.xml"):
        side.unlink()
    place = na.open_mosaic(path).info.georeference
    assert (place.transform, place.crs) == (pytest.approx(tuple(UTM["transform"])[:6]), None)
