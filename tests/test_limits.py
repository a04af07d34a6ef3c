"""Input beyond a limit of docs/limits.md gets a refusal."""

import zipfile

import pytest
from PIL import Image

import napari_anthesis as na
from napari_anthesis.files import MOST_BYTES

DEEP = 100_000
ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", "[" * DEEP + "]" * DEEP),
        ("a.json", '{"imagePath": "a.png", "shapes": ' + "[" * DEEP + "]" * DEEP + "}"),
        ("a.geojson", '{"type": "FeatureCollection", "features": ' + "[" * DEEP + "]" * DEEP + "}"),
        ("a.xml", "<annotation>" + "<a>" * DEEP + "</a>" * DEEP + "</annotation>"),
        ("data.yaml", "names: " + "[" * 2000 + "]" * 2000),
        ("data.yaml", ALIASES + "names: *a39\ntrain: *a39\npath: *a39"),
        ("a.csv", "image,x,y\n" + "a" * 200_000 + ",1,1"),
    ],
    ids=range(7),
)
def test_deep_nesting_and_huge_cells(tmp_path, name, text):
    Image.new("RGB", (9, 9)).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("0 .5 .5 .1 .1")
    (tmp_path / name).write_text(text)
    with pytest.raises(na.AnthesisError, match=name):
        na.read_labels(tmp_path / name)


def test_huge_tables(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/sharedStrings.xml", "w") as part,
    ):
        part.writelines([bytes(2**20)] * 201)
    for name in ("a.csv", "a.xlsx"):
        with pytest.raises(na.AnthesisError, match="the limit of"):
            na.season(tmp_path / name)
