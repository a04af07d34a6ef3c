import numpy as np
import pytest
import tifffile

import napari_anthesis as na
from napari_anthesis.imagery.pyramid import Pyramid


@pytest.mark.parametrize("channels", [3, 4])
def test_a_pyramid_is_built_once_and_shows_the_picture(tmp_path, channels):
    pixels = np.zeros((3001, 9003, channels), np.uint8)
    pixels[:, :4500], pixels[:1500, 4500:] = (
        (200, 30, 30, 255)[:channels],
        (30, 30, 200, 255)[:channels],
    )
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(512, 512), compression="zstd")
    pyramid = Pyramid(na.open_mosaic(tmp_path / "a.tif"))
    assert [w.shape for w in pyramid.windows] == [
        (3001, 9003),
        (1501, 4502),
        (751, 2251),
        (376, 1126),
    ]
    assert not pyramid.ready

    interrupted = pyramid.build()
    next(interrupted)
    interrupted.close()
    assert not pyramid.ready
    assert list(pyramid.build())[-1] == 1

    again = Pyramid(na.open_mosaic(tmp_path / "a.tif"))
    assert again.ready
    for level, window in enumerate(again.windows[1:], 1):
        step = 2**level
        assert np.abs(again.read(level, window) - pixels[::step, ::step].astype(int)).mean() < 2

    tifffile.imwrite(tmp_path / "a.tif", pixels[::-1], tile=(512, 512), compression="zstd")
    assert not Pyramid(na.open_mosaic(tmp_path / "a.tif")).ready
