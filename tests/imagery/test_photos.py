import datetime as dt
import sys

import imagecodecs
import numpy as np
import pytest
from helpers import pixels_of
from PIL import Image, ImageOps

import napari_anthesis as na


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "16.png"])
def test_exif_rotation(tmp_path, scene, orientation, kind):
    stored = scene.pixels[:60, :90, 0 if kind == "16.png" else slice(None)]
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(stored).save(tmp_path / "reference.png", exif=exif)
    expected = np.array(
        ImageOps.exif_transpose(Image.open(tmp_path / "reference.png")).convert("RGB")
    )
    stored = stored.astype(np.uint16) * 257 if kind == "16.png" else stored
    Image.fromarray(stored).save(
        tmp_path / f"a.{kind}", exif=exif, quality=100, subsampling=0
    ) if kind == "jpg" else Image.fromarray(stored).save(tmp_path / f"a.{kind}", exif=exif)
    mosaic = na.open_mosaic(tmp_path / f"a.{kind}")
    assert (mosaic.info.height, mosaic.info.width) == expected.shape[:2]
    np.testing.assert_allclose(
        pixels_of(mosaic).pixels.astype(int), expected, atol=4 * (kind == "jpg")
    )


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "LA", "1"])
def test_png_modes(tmp_path, scene, mode):
    image = Image.fromarray(scene.pixels).convert(mode)
    image.save(tmp_path / "a.png")
    np.testing.assert_array_equal(
        pixels_of(na.open_mosaic(tmp_path / "a.png")).pixels, image.convert("RGB")
    )


def test_twelve_bits_in_a_png(tmp_path, scene):
    imagecodecs.imwrite(tmp_path / "a.png", (scene.pixels * (4095 / 255)).round().astype(np.uint16))
    np.testing.assert_array_equal(
        pixels_of(na.open_mosaic(tmp_path / "a.png")).pixels, scene.pixels
    )


def test_date_and_world_file(tmp_path, scene):
    exif = Image.Exif()
    exif[306] = "2025:01:01 00:00:00"
    exif.get_ifd(0x8769)[36867] = "2024:06:14 10:00:00"
    Image.fromarray(scene.pixels).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.jgw").write_text("0.01\n0\n0\n-0.01\n1000.005\n1999.995\n")
    info = na.open_mosaic(tmp_path / "a.jpg").info
    assert info.date == dt.date(2024, 6, 14)
    np.testing.assert_allclose(info.georeference.to_map(np.array([100, 50])), [1001, 1999.5])
    assert info.pixel_metres() is None


def test_folders_keep_photos_of_one_name_apart(tmp_path):
    names = ["site é/DJI_0001.JPG", "site 2/DJI_0001.JPG", "site 2/b2.png", "site 2/b10.png"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    (tmp_path / "site 2/._DJI_0001.JPG").write_bytes(b"resource fork")
    (tmp_path / "notes.txt").touch()
    expected = [*names[1:], names[0]]
    mosaics = na.open_images([tmp_path, tmp_path / names[1]])
    assert [m.info.name for m in mosaics] == expected
    assert [m.info.name for m in na.open_images(mosaics)] == expected
    apart = [na.open_mosaic(tmp_path / name) for name in names[:2]]
    assert [m.info.name for m in na.open_images(apart)] == names[:2]
    assert all(m.info.date is None for m in mosaics)


@pytest.mark.parametrize("kind", ["jpg", "png"])
def test_a_truncated_photo_gives_no_count(tmp_path, scene, kind):
    path = tmp_path / f"a.{kind}"
    Image.fromarray(scene.pixels).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(na.AnthesisError, match="cut short"):
        na.detect(path, flower_size=16)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.tif", "does not exist"),
        ("a.pdf", "not a TIFF"),
        ("a.jpg", "cannot be read"),
        ("empty", "holds no"),
    ],
)
def test_what_is_no_image(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    for file in ("a.pdf", "a.jpg"):
        (tmp_path / file).write_text("words")
    with pytest.raises(na.AnthesisError, match=f"{name}.*{cause}"):
        na.open_mosaic(tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such name.")
def test_a_name_that_is_not_unicode_is_refused(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "bl\udcfcte.png")
    with pytest.raises(na.AnthesisError, match=r"bl\?te.png has a letter"):
        na.open_images(tmp_path)
