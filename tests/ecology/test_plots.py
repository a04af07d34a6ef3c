import json
import subprocess

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio.warp
import shapely
from helpers import RED, UTM, assert_same_flowers, lawn, write_plots, write_tiff
from rasterio.transform import Affine
from simulations import made_run

import napari_anthesis as na
from napari_anthesis.errors import AnthesisWarning
from napari_anthesis.imagery.georeference import Georeference
from napari_anthesis.imagery.mosaic import ImageInfo

PLACE = Georeference(tuple(UTM["transform"])[:6], UTM["crs"])
IMAGE = ImageInfo("a.tif", 400, 300, georeference=PLACE)
M2 = 1e-4 / 0.9996**2
PLOTS = {
    "left": shapely.box(0, 0, 100, 100),
    "right": shapely.box(100, 0, 200, 100),
    "ring": shapely.box(0, 150, 100, 250) - shapely.box(30, 180, 70, 220),
    "two": shapely.box(200, 150, 250, 200) | shapely.box(300, 150, 350, 200),
    "=over<b>": shapely.box(40, 40, 60, 60),
    "half out": shapely.box(350, 0, 450, 100),
    "outside": shapely.box(900, 0, 950, 100),
}
FLOWERS = [(50, 50), (100, 20), (50, 200), (10, 160), (220, 170), (320, 170), (280, 170), (360, 9)]


def run_of(centres, image=IMAGE):
    centres = np.array(centres, float)
    return made_run([image], np.hstack([centres - 4, centres + 4]), 0, ["daisy"])


def gdal(*arguments):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=True)
    return done.stdout


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.gpkg", "EPSG:32631"),
        ("a.geojson", "EPSG:4326"),
        ("a.shp", "EPSG:3857"),
        ("a.gpkg", "EPSG:7415"),
    ],
)
def test_plots_of_any_shape_and_crs(tmp_path, name, crs):
    table = na.count(run_of(FLOWERS), plots=write_plots(tmp_path / name, PLOTS, PLACE, crs))
    rows = table.set_index("plot")
    assert rows["count"][:2].sum() == 2
    assert rows["count"][2:].tolist() == [1, 2, 1, 1, pd.NA]
    areas = np.array([1e4, 1e4, 8400, 5000, 400, 5000, np.nan]) * M2
    np.testing.assert_allclose(rows["area_m2"], areas, rtol=2e-3)
    np.testing.assert_allclose(rows["share_seen"][-2:], [0.5, 0], atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_counts_agree_with_a_plain_polygon_test_and_a_grid_loses_none(seed):
    rng = np.random.default_rng(seed)
    centres = np.vstack([rng.uniform(0, 300, (3000, 2)), rng.integers(1, 6, (50, 2)) * 50])
    shapes = shapely.convex_hull(shapely.multipoints(rng.uniform(-20, 320, (30, 4, 2))))
    run = run_of(centres)
    counts = na.count(run, plots=dict(enumerate(shapes)))["count"]
    assert counts.tolist() == [shapely.contains_xy(s, *centres.T).sum() for s in shapes]
    for cell in ("50px", "50cm", "0,37 m"):
        table = na.count(run, grid=cell)
        assert table["count"].sum() == len(centres)
        assert table["area_m2"].sum() == pytest.approx(400 * 300 * M2, rel=1e-5)


@pytest.mark.parametrize("source", ["run", "file"])
def test_the_area_of_a_plot_is_what_was_seen(tmp_path, source):
    mask = np.full((300, 400), 255, np.uint8)
    mask[:, :150], mask[200:210, 300:310] = 0, 0
    image = write_tiff(tmp_path / "a.tif", lawn(300, 400, [(170, 50, RED)]), mask, **UTM)
    plots = {
        "half": shapely.box(100, 0, 200, 100),
        "none": shapely.box(0, 0, 100, 300),
        "slanted": shapely.Polygon([(100, 100), (200, 100), (200, 200)]),
        "hole": shapely.box(280, 180, 330, 230),
    }
    flowers, given = na.detect(image, flower_size=16, tile=64), {}
    if source == "file":
        na.write_boxes(flowers, tmp_path / "a.csv")
        flowers, given = tmp_path / "a.csv", {"image": image}
    rows = na.count(flowers, plots=plots, **given).query("species == 'red or pink'")
    assert rows["count"].tolist() == [1, pd.NA, 0, 0]
    np.testing.assert_allclose(rows["area_m2"] / M2, [5000, np.nan, 3750, 2400], rtol=5e-3)


def test_only_the_searched_region_of_a_plot_counts(tmp_path):
    image = write_tiff(tmp_path / "a.tif", lawn(100, 200, [(30, 50, RED), (80, 50, RED)]), **UTM)
    run = na.detect(image, flower_size=16, region=(0, 0, 50, 100))
    rows = na.count(run, plots={k: PLOTS[k] for k in ("left", "right")})[2::4]
    assert rows["count"].tolist() == [1, pd.NA]
    assert rows["share_seen"].tolist() == [0.5, 0]


def test_names_and_sites_come_from_the_fields(tmp_path):
    run, three = run_of(FLOWERS), dict(list(PLOTS.items())[:3])
    fields = {"ID": [7.0, 8.0, 9.0], "Site": ["A", "A", "B"], "Habitat": ["wet", "dry", "Wet"]}
    file = write_plots(tmp_path / "a.gpkg", three, PLACE, fields=fields)
    table = na.count(run, plots=file)
    assert table[["site", "plot"]].to_numpy().tolist() == [["A", "7"], ["A", "8"], ["B", "9"]]
    with pytest.warns(AnthesisWarning, match="Several shapes are named A"):
        assert na.count(run, plots=file, plot_names="site")["count"].tolist() == [2, 1]
    with pytest.raises(na.AnthesisError, match=r"no field 'Habitats'.*nearest: Habitat"):
        na.count(run, plots=file, plot_names="Habitats")


@pytest.mark.parametrize(
    ("plots", "image", "cause"),
    [
        ({"a": PLOTS["left"], "": PLOTS["right"]}, IMAGE, "feature 2 has no plot"),
        ({"a": shapely.Point(5, 5)}, IMAGE, "The plot a has no area"),
        (PLOTS, ImageInfo("a.jpg", 400, 300), "not georeferenced"),
    ],
)
def test_plots_that_would_give_wrong_counts_are_refused(tmp_path, plots, image, cause):
    file = write_plots(tmp_path / "a.geojson", plots, PLACE, "EPSG:4326")
    with pytest.raises(na.AnthesisError, match=cause):
        na.count(run_of(FLOWERS, image), plots=file)


def test_plots_far_away_are_empty_and_too_fine_a_grid_is_refused(tmp_path):
    far = Georeference((1e-6, 0, 95, 0, -1e-6, 0.1), "EPSG:4326")
    with pytest.warns(AnthesisWarning, match="None of the plots"):
        table = na.count(run_of(FLOWERS), plots=write_plots(tmp_path / "a.gpkg", PLOTS, far))
    assert table["count"].isna().all()
    with pytest.raises(na.AnthesisError, match="the limit is 1,000,000"):
        na.count(run_of(FLOWERS), grid="0.1mm")


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32631", Affine(0.0087, -0.005, 500_000, -0.005, -0.0087, 5_760_000)),
        ("EPSG:4326", Affine(2e-7, 0, -139, 0, -1e-7, 69)),
        ("EPSG:3857", Affine(0.02, 0, 0, 0, 0.02, 8_399_738)),
    ],
)
def test_gdal_finds_every_export_at_the_flower(tmp_path, anthesis, crs, transform):
    image = write_tiff(
        tmp_path / "a.tif", lawn(200, 300, [(230, 40, RED)]), crs=crs, transform=transform
    )
    run = na.detect(image, flower_size=16, survey=(survey := tmp_path / "a.anthesis"))
    assert_same_flowers(run.boxes, [(230, 40)], 2)
    x, y = rasterio.transform.xy(transform, *run.boxes.centres[0, ::-1], offset="ul")
    (longitude,), (latitude,) = rasterio.warp.transform(crs, "EPSG:4326", [x], [y])
    counts, density = tmp_path / "counts.gpkg", tmp_path / "density.tif"
    options = ["--grid", "50cm", "--density", density, "--cell", "50cm"]
    assert anthesis("count", survey, "-o", counts, *options)[0] == 0
    values = gdal("gdallocationinfo", "-valonly", "-wgs84", density, longitude, latitude).split()
    *each, seen = map(float, values)
    assert np.multiply(each, seen) == pytest.approx([1, 0, 0, 1, 0])
    assert 0.1 < seen < 0.251
    boxes = [tmp_path / f"boxes{suffix}" for suffix in (".gpkg", ".geojson", ".shp")]
    for file in boxes:
        na.write_boxes(na.open_run(survey), file)
    for file in (counts, *boxes):
        where = ["-where", "count > 0"] * (file == counts)
        text = gdal("ogr2ogr", "-f", "GeoJSON", "-t_srs", "EPSG:4326", "/vsistdout/", file, *where)
        (feature,) = json.loads(text)["features"]
        assert shapely.geometry.shape(feature["geometry"]).contains(
            shapely.Point(longitude, latitude)
        )
        assert feature["properties"]["species"] == "red or pink"


def test_a_geopackage_keeps_its_layers_and_its_empty_counts(tmp_path):
    file = write_plots(tmp_path / "a.gpkg", PLOTS, PLACE)
    for _ in range(2):
        na.count(run_of(FLOWERS), plots=file).save(file)
    assert sorted(pyogrio.list_layers(file)[:, 0]) == ["counts", "plots"]
    text = gdal("ogr2ogr", "-f", "CSV", "/vsistdout/", file, "counts", "-select", "plot,count")
    assert text.replace('"', "").splitlines()[-3:] == ["=over<b>,1", "half out,1", "outside,"]


def test_density_is_of_one_mosaic_and_unseen_cells_are_nan():
    turned = Georeference((0.007, -0.007, 500_000, -0.007, -0.007, 5_760_000), UTM["crs"])
    density = na.density(
        run_of(FLOWERS, ImageInfo("a.tif", 400, 300, georeference=turned)), cell="50cm"
    )
    assert np.isnan(density.values()[0, 0])
    assert np.nansum(density.values("daisy") * density.seen) == pytest.approx(len(FLOWERS))
    with pytest.raises(na.AnthesisError, match="may overlap"):
        na.density(made_run([IMAGE, ImageInfo("b.tif", 9, 9)], [], 0, ["daisy"]))
