from pathlib import Path

import npe2
import pytest
from helpers import python

import napari_anthesis as na
from napari_anthesis.errors import AnthesisError
from napari_anthesis.files import written_whole


def loaded_by(code):
    result = python(f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)")
    assert result.returncode == 0, result.stderr
    return set(result.stderr.split())


def test_package_reader_and_help_load_neither_torch_nor_qt():
    modules = loaded_by(
        "import napari_anthesis.viewer.reader, napari_anthesis.cli.main as m\n"
        "m.app(['detect', '--help'], standalone_mode=False)"
    )
    assert not modules & {"torch", "qtpy", "PyQt6", "napari", "pandas"}


def test_detection_needs_neither_napari_nor_rasterio():
    modules = loaded_by(
        "import numpy, napari_anthesis as na\n"
        "na.detect(numpy.zeros((40, 40, 3), 'u1'), flower_size=16).boxes"
    )
    assert "torch" in modules
    assert not modules & {"napari", "rasterio", "qtpy", "pyproj", "pyogrio"}


def test_every_public_name_is_documented():
    assert all(getattr(na, name).__doc__ for name in na.__all__)


def test_manifest_is_valid():
    manifest = npe2.PluginManifest.from_file(Path(na.__file__).with_name("napari.yaml"))
    manifest.validate_imports()
    assert manifest.contributions.widgets[0].display_name == "Detect"


def test_a_failed_write_harms_no_earlier_file(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("earlier")
    with pytest.raises(AnthesisError, match="No space left"), written_whole(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]
