import json
import shutil

import numpy as np
import pyogrio
import pytest
import shapely
from helpers import UTM, lawn, write_tiff
from PIL import Image
from simulations import made_run

import napari_anthesis as na
from napari_anthesis.datasets.layout import TESTING, TRAINING, is_split
from napari_anthesis.datasets.reading import read_dataset

NAMES = ("Bellis perennis", "é <b>")
CORNERS = [[10, 20, 30, 44], [50.25, 5, 60, 15.5], [1, 2, 9, 9]]


@pytest.fixture
def coco(tmp_path):
    (tmp_path / "set").mkdir()
    for name in ("a.tif", "b.tif"):
        write_tiff(tmp_path / "set" / name, lawn(60, 80), **UTM)
    run = made_run(na.open_images(tmp_path / "set"), CORNERS, [0, 1, 1], NAMES, image=[0, 0, 1])
    na.write_boxes(run, tmp_path / "set/labels.json")
    return tmp_path / "set/labels.json"


@pytest.mark.parametrize(
    ("name", "format", "keeps"),
    [
        *((f"set/out{s}", None, "boxes") for s in (".csv", ".geojson", ".gpkg", ".shp")),
        ("set/out.csv", "deepforest", "boxes"),
        ("set/out.csv", "napari", "boxes"),
        ("set/out.csv", "points", "centres"),
        *(("out", format, "boxes") for format in ("voc", "yolo", "labelme")),
        ("out", "cellcounter", "centres"),
    ],
)
def test_every_format_survives_a_round_trip(coco, tmp_path, anthesis, name, format, keeps):
    assert (
        anthesis("convert", coco, tmp_path / name, *(["--format", format] if format else []))[0]
        == 0
    )
    assert (
        anthesis("convert", tmp_path / name, tmp_path / "set/back.json", "--flower-size", "10px")[0]
        == 0
    )
    before, after = na.read_labels(coco), na.read_labels(tmp_path / "set/back.json")
    whole_pixels = 0.5 if format in ("voc", "cellcounter") else 0.002
    np.testing.assert_allclose(after.boxes.centres, before.boxes.centres, atol=whole_pixels)
    np.testing.assert_allclose(
        after.boxes.sides, before.boxes.sides if keeps == "boxes" else 10, atol=2 * whole_pixels
    )
    assert [after.boxes.names[n] for n in after.boxes.species] == [NAMES[0], NAMES[1], NAMES[1]]
    assert [after.images[n].name for n in after.boxes.images] == ["a.tif", "a.tif", "b.tif"]


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(lawn(60, 80)).save(tmp_path / "a.jpg")
    return tmp_path / "a.jpg"


LABELME = {
    "imagePath": "..\\photos\\a.jpg",
    "shapes": [
        {"label": "x", "shape_type": "rectangle", "points": [[30, 40], [10, 20]]},
        {"label": "x", "shape_type": "circle", "points": [[20, 30], [26, 38]]},
        {"label": "x", "shape_type": "polygon", "points": [[10, 20], [30, 25], [15, 40]]},
    ],
}
CELL_COUNTER = """<CellCounter_Marker_File>
<Image_Properties><Image_Filename>old.jpg</Image_Filename>
</Image_Properties><Marker_Data><Marker_Type><Type>1</Type></Marker_Type><Marker_Type><Type>2</Type>
<Marker><MarkerX>19</MarkerX><MarkerY>29</MarkerY><MarkerZ>1</MarkerZ></Marker></Marker_Type>
</Marker_Data></CellCounter_Marker_File>"""
VERTICES = ("19.5,9.5", "19.5,29.5", "39.5,29.5", "39.5,9.5")


@pytest.mark.parametrize(
    ("name", "content", "corners", "species"),
    [
        ("a.json", json.dumps(LABELME), [[10, 20, 30, 40]] * 3, "x"),
        ("CellCounter_a.xml", CELL_COUNTER, [[19.5, 29.5] * 2], "Type 2"),
        ("a.csv", " ,X,Y\n1,20,30", [[20, 30] * 2], "flower"),
        ("a.csv", "image_path,x,y,label\na.jpg,20,30,Tree", [[20, 30] * 2], "Tree"),
        ("a.csv", "Image;X;Y\nA;20;30", [[20, 30] * 2], "flower"),
        ("a.csv", "index,axis-0,axis-1\n0.0,29.5,19.5", [[20, 30] * 2], "flower"),
        (
            "a.csv",
            "index,shape-type,vertex-index,axis-0,axis-1\n"
            + "".join(f"0,rectangle,{n},{v}\n" for n, v in enumerate(VERTICES)),
            [[10, 20, 30, 40]],
            "flower",
        ),
    ],
    ids=[
        "labelme",
        "cell counter",
        "imagej results",
        "deepforest points",
        "no extension",
        "napari points",
        "napari shapes",
    ],
)
def test_files_of_other_programs(photo, name, content, corners, species):
    photo.with_name(name).write_text(content)
    labels = na.read_labels(photo.with_name(name))
    assert (labels.boxes.corners.tolist(), labels.boxes.names) == (corners, (species,))
    assert na.count(photo.with_name(name), image=photo)["count"].tolist() == [len(corners)]


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson", "a.csv"])
def test_points_from_a_gis_in_another_crs(tmp_path, name):
    image = write_tiff(tmp_path / "a.tif", lawn(60, 80), **UTM)
    pixels = np.array([[10.0, 20], [70, 50]])
    places = na.open_mosaic(image).info.georeference.to_map(pixels, "EPSG:3857")
    if name == "a.csv":
        (tmp_path / name).write_text(
            "x,y,crs,Species\n" + "".join(f"{x},{y},EPSG:3857,Iris\n" for x, y in places)
        )
    else:
        shapes = shapely.to_wkb([shapely.multipoints(places)])
        pyogrio.raw.write(
            tmp_path / name,
            shapes,
            [np.array(["Iris"], object)],
            ["Species"],
            geometry_type="MultiPoint",
            crs="EPSG:3857",
        )
    boxes = na.read_labels(tmp_path / name).boxes
    np.testing.assert_allclose(boxes.centres, pixels, atol=0.01)
    assert boxes.names == ("Iris",)


def test_what_a_format_lacks_is_asked_for(photo, tmp_path):
    (tmp_path / "points.csv").write_text("x,y\n1,2")
    with pytest.raises(na.AnthesisError, match="Give a flower size"):
        na.convert(tmp_path / "points.csv", tmp_path / "a.json")
    (tmp_path / "boxes.csv").write_text("filename,x_min,y_min,x_max,y_max\ngone.jpg,1,2,3,4")
    na.convert(tmp_path / "boxes.csv", tmp_path / "b.csv")
    with pytest.raises(na.AnthesisError, match=r"needs the size of gone\.jpg"):
        na.convert(tmp_path / "b.csv", tmp_path / "a.json")
    assert not (tmp_path / "a.json").exists()


def test_a_labelme_group_is_one_flower(photo):
    def read(*starts):
        shapes = [
            {"label": "x", "shape_type": "polygon", "group_id": group}
            | {"points": [[x, 5], [x + 4, 5], [x, 9]]}
            for x, group in starts
        ]
        photo.with_suffix(".json").write_text(json.dumps({"imagePath": "a.jpg", "shapes": shapes}))
        return na.read_labels(photo.with_suffix(".json")).boxes.corners.tolist()

    assert read((0, 0), (20, None), (6, 0), (40, 1)) == [
        [0, 5, 10, 9],
        [20, 5, 24, 9],
        [40, 5, 44, 9],
    ]
    with pytest.raises(na.AnthesisError, match="group 1 lie far apart"):
        read((0, 1), (60, 1))


VOC = """<annotation><filename>{}</filename><size><width>80</width><height>60</height></size>
<object><name>x</name><difficult>1</difficult>
<part><bndbox><xmin>12</xmin><ymin>22</ymin><xmax>14</xmax><ymax>24</ymax></bndbox></part>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>30</xmax><ymax>40</ymax></bndbox></object></annotation>"""


@pytest.mark.parametrize("inside", ["a.jpg", "a", "DJI_0001.JPG", "b.jpg", ""])
def test_a_voc_file_is_of_the_image_of_its_name(photo, inside):
    shutil.copy(photo, photo.with_stem("b"))
    photo.with_suffix(".xml").write_text(VOC.format(inside))
    labels = na.read_labels(photo.parent)
    assert [image.name for image in labels.images] == ["a.jpg"]
    assert labels.boxes.corners.tolist() == [[10, 20, 30, 40]]


def test_key_points_are_not_taken_for_an_outline(photo):
    photo.with_name("data.yaml").write_text("names: [x]\nkpt_shape: [2, 2]")
    photo.with_suffix(".txt").write_text("0 0.25 0.5 0.25 0.5 0.2 0.4 0.3 0.6")
    assert na.read_labels(photo.parent).boxes.corners.tolist() == [[10, 15, 30, 45]]


@pytest.mark.parametrize("layout", ["voc", "yolo lists", "yolo folders"])
def test_parts_that_a_list_names(photo, tmp_path, layout):
    def write(name, content):
        (file := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    for name in ("a.1", "b", "c"):
        if layout == "voc":
            write(f"JPEGImages/{name}.jpg", photo.read_bytes())
            write(f"Annotations/{name}.xml", VOC.format(f"{name}.jpg"))
        else:
            write(f"images/{name}/{name}.jpg", photo.read_bytes())
            write(f"labels/{name}/{name}.txt", "0 .5 .5 .1 .1")
    if layout == "voc":
        write("ImageSets/Main/train.txt", "a.1\r\nc\r\n")
        write("ImageSets/Main/val.txt", "b\n\n")
    elif layout == "yolo lists":
        write("data.yaml", "path: /elsewhere\nnames: [x]\ntrain: train.txt\nval: val.txt\ntest:")
        write("train.txt", "./images/a.1/a.1.jpg\nC:\\data\\images\\c\\c.jpg")
        write("val.txt", "data/images/b/b.jpg")
    else:
        write("data.yaml", "names: [x]\ntrain: [images/a.1, images/c]\nval: [images/b]")
    assert is_split(tmp_path / "set")
    for splits, stems in ((TRAINING, ["a.1", "c"]), (TESTING, ["b"])):
        part = read_dataset(tmp_path / "set", splits)
        assert [image.path.stem for image in part.images] == stems
        assert part.boxes.images.tolist() == list(range(len(stems)))
