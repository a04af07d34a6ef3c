import numpy as np
import pandas as pd
import pytest
from simulations import made_run

import napari_anthesis as na
from napari_anthesis.errors import AnthesisWarning
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.phenology.reading import read_curves

SPECIES = ("Ficaria verna", "Ranunculus acris", "Bellis perennis")


def rows(peak, days=range(1, 361)):
    return [(day, round(float(np.exp(-(((day - peak) / 15) ** 2))), 5)) for day in days]


@pytest.fixture
def curves(tmp_path):
    folder = tmp_path / "curves"
    folder.mkdir()
    for name, peak in (("Ficaria_verna", 90), ("ranunculus  ACRIS", 160), ("Bellis_perennis", 120)):
        lines = "".join(f"{day},{value}\n" for day, value in rows(peak))
        (folder / f"{name}.csv").write_text("day,phenology_index\n" + lines)
    return folder


@pytest.fixture
def run():
    probabilities = [[0.6, 0.39, 0.01], [0.39, 0.6, 0.01], [0.98, 0.01, 0.01], [0.25, 0.3, 0.45]]
    return made_run(
        [ImageInfo("a.jpg", 99, 99)], [[1, 1, 9, 9]] * 4, 0, SPECIES, probabilities=probabilities
    )


def test_the_date_settles_look_alikes_but_not_a_clear_flower(run, curves, tmp_path):
    assert run.boxes.species.tolist() == [0, 1, 0, 2]
    assert run.at(date="2024-03-30", phenology=curves).boxes.species.tolist() == [0, 0, 0, 0]
    june = run.at(date="2024-06-08", phenology=curves)
    assert june.boxes.species.tolist() == [1, 1, 0, 1]
    na.write_boxes(june, tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert table.loc[0, ["species", "image_species"]].tolist() == [
        "Ranunculus acris",
        "Ficaria verna",
    ]


@pytest.mark.parametrize("date", ["2024-01-01", "2024-02-29", "2024-05-01", "2024-12-31"])
def test_no_date_removes_a_flower_or_changes_its_score(run, curves, date):
    np.testing.assert_array_equal(
        run.at(date=date, phenology=curves).boxes.scores, run.boxes.scores
    )


def test_a_species_without_a_curve_is_named_and_keeps_its_probability(run, curves):
    (curves / "Bellis_perennis.csv").rename(curves / "Belis_perenis.csv")
    with pytest.warns(AnthesisWarning, match=r"Bellis perennis \(nearest: Belis perenis\)"):
        winter = run.at(date="2024-01-01", phenology=curves)
    assert winter.boxes.species.tolist() == [0, 1, 0, 2]


def test_curves_need_a_date(run, curves):
    with pytest.raises(na.AnthesisError, match=r"a\.jpg has none"):
        run.at(phenology=curves)


def test_the_survey_file_keeps_curves_and_takes_another_date(run, curves, tmp_path):
    na.write_boxes(run.at(date="2024-06-08", phenology=curves), tmp_path / "a.anthesis")
    assert na.count(tmp_path / "a.anthesis")["count"].tolist() == [1, 3, 0]
    assert na.count(tmp_path / "a.anthesis", date="2024-03-30")["count"].tolist() == [4, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "Flowering\n\nDay;Phenology index\n"
        + "".join(f"{d};{v}\n".replace(".", ",") for d, v in rows(120)),
        "".join(f"{d + 0.0}, {v * 70}\n" for d, v in rows(120)),
        "species,doy,value\n" + "".join(f"a,{d},{v}\n" for d, v in reversed(rows(120))),
        "day,phenology_index\n" + "".join(f"{d},{v}\n" for d, v in rows(120, range(70, 170))),
    ],
    ids=["spreadsheet", "no header", "long", "only the season"],
)
def test_tables_give_the_same_curve(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    expected = [value for _, value in rows(120, range(1, 367))]
    np.testing.assert_allclose(read_curves(tmp_path / "a.csv")["a"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("day,phenology_index\n1,0\n2,0\n3,0", "flowering on one"),
        ("day,phenology_index\n1,0\n400,1\n3,0", "line 3: 400 is not a day"),
        ("day,phenology_index\n1,-9999\n2,1\n3,0", "line 2: the flowering is -9999"),
        ("plot;height\nA;5", "no header"),
    ],
)
def test_bad_curves(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(na.AnthesisError, match=cause):
        read_curves(tmp_path / "a.csv")
