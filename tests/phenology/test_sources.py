import datetime as dt
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import lawn_set
from PIL import Image
from scipy import stats
from simulations import made_run

import napari_anthesis as na
from napari_anthesis.errors import AnthesisWarning
from napari_anthesis.imagery.mosaic import ImageInfo

DAYS = ["peak_doy", "median_doy", "p10_doy", "p20_doy", "p80_doy", "p90_doy"]


def seen(peak, count=400):
    """Dates over five years, with a spread of 12 days."""
    offsets = stats.norm.ppf((np.arange(count) + 0.5) / count, peak - 1, 12).round()
    return [dt.date(2019 + n % 5, 1, 1) + dt.timedelta(d) for n, d in enumerate(offsets.tolist())]


def summary(path, text, **options):
    path.write_text(text, "utf-8")
    return na.flowering_curves(path, **options).summary().set_index("species")


def apart(a, b):
    return np.abs((np.asarray(a, float) - b + 183) % 366 - 183)


def circular(days):
    """The mean direction, then the median and the percentiles around it."""
    turns = np.exp(2j * np.pi * days / 365.25)
    middle = np.angle(turns.mean()) * 365.25 / 2 / np.pi
    around = np.angle(turns / turns.mean()) * 365.25 / 2 / np.pi
    return middle + np.array([0, *np.percentile(around, [50, 10, 20, 80, 90])])


@pytest.mark.skipif(
    "ANTHESIS_DATA" not in os.environ, reason="It names the data of docs/figures.md."
)
def test_real_observations_and_curves():
    folder = Path(os.environ["ANTHESIS_DATA"], "phenology")
    days = pd.to_datetime(pd.read_csv(folder / "observation-dates.csv", sep=";")).dt.day_of_year
    got = na.flowering_curves(folder / "observation-dates.csv").summary()[DAYS[1:]]
    assert apart(got, circular(days.to_numpy())[1:]).max() <= 2
    peaks = na.flowering_curves(folder / "ndff").summary()["peak_doy"]
    assert sorted(peaks) == [91, 102, 108, 136, 139, 165]


@pytest.mark.parametrize("peak", [60, 140, 362])
def test_statistics_agree_with_a_circular_calculation(tmp_path, peak):
    dates = seen(peak)
    expected = circular(np.array([date.timetuple().tm_yday for date in dates]))
    rows = "".join(f"{d.year};{d.month};{d.day}\n" for d in dates)
    got = summary(tmp_path / "Bellis_perennis.csv", f'"year";"month";"day"\n{rows}')
    assert apart(got.loc["Bellis perennis", DAYS], expected).max() <= 2


SOURCES = {
    "iso": ("date", "{d}"),
    "day first": ("Datum;Soort", "{d:%d-%m-%Y};Bellis perennis"),
    "month first": ("Seen by us\n\nDATE,Note", "{d.month}/{d.day}/{d.year},x"),
    "spreadsheet": ("date", "{serial}"),
    "day of year": ("year,doy", "{d.year},{d:%j}"),
    "gbif": (
        "gbifID\tspecies\tscientificName\tlocality\tindividualCount"
        "\teventDate\tday\tmonth\tyear\treproductiveCondition",
        '1\tBellis perennis\tBellis perennis L.\t"De Hoek\t{d.day}00\t{d}T09:30'
        "\t{d.day}\t{d.month}\t{d.year}\tflowers",
    ),
    "inaturalist": (
        "id,observed_on_string,observed_on,description,species_guess,scientific_name,common_name,flowers_and_fruits",
        '1,last week,{d},"two\nlines",daisy,Bellis perennis var. x,Daisy,Flowers',
    ),
    "waarneming": (
        "id,date,time,species name,scientific name,number,life stage",
        '"1","{d}","10:00","Madeliefje","Bellis perennis","{d.day}","bloeiend"',
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_export_gives_the_same_curve(tmp_path, source):
    file, (header, row) = tmp_path / "Bellis perennis.csv", SOURCES[source]
    clean = summary(file, "\n".join(["date", *map(str, seen(140))]))
    got = summary(
        file,
        "\n".join([header, *(row.format(d=d, serial=d.toordinal() - 693_594) for d in seen(140))]),
    )
    pd.testing.assert_frame_equal(got, clean)


def test_a_gbif_download_without_what_is_no_flowering_on_a_day(tmp_path):
    rows = [f"1\tA a\t{d}\tPRESENT\tflowering" for d in seen(140)]
    for date, status, stage in (
        ("2020-09-01", "ABSENT", "flowering"),
        ("2020-09-01", "", "no flowers"),
        ("2020-02-01", "", "flower buds"),
        ("2020", "", "flowering"),
        ("2020-01-01/2020-12-31", "", "flowering"),
    ):
        rows += [f"1\tA a\t{date}\t{status}\t{stage}"] * 200
    rows += [f"1\tB b\t{d}\t\t" for d in seen(200)] + [
        "1\tC c\t2020-05-05\t\t",
        "1\t\t2020-05-05\t\t",
    ]
    with zipfile.ZipFile(tmp_path / "0001.zip", "w") as archive:
        archive.writestr(
            "0001.csv",
            "\n".join(["gbifID\tspecies\teventDate\toccurrenceStatus\tlifeStage", *rows]),
        )
    with pytest.warns(AnthesisWarning) as notes:
        got = na.flowering_curves(tmp_path / "0001.zip").summary()
    assert apart(got[["p10_doy", "p90_doy"]], [(124, 156), (184, 216)]).max() <= 1
    for note, words in zip(
        notes, ("401 observations", "of C c, too few", "when B b was"), strict=True
    ):
        assert words in str(note.message)


@pytest.mark.parametrize(
    ("text", "peak"),
    [
        ("month,count\n4,10\n5,62\n6,10", 136),
        ("Maand;Aantal\napril;10\nmei;62\njuni;10", 136),
        ("month,count\nDec,32\nJan,31", 366),
        ("week,count\n19,5\n20,9\n21,5", 137),
        ("first,peak,last\n1 May,May 16,2024-06-30", 136),
        ("first;peak;last\n20.12.;5;29 Feb", 5),
        ("doy,density\n100,0\n110,1\n120,0", 110),
    ],
)
def test_counts_and_typed_dates(tmp_path, text, peak):
    assert apart(summary(tmp_path / "a.csv", text).loc["a", "peak_doy"], peak) <= 1


def test_a_typed_season_spans_its_dates_across_new_year(tmp_path):
    (tmp_path / "a.csv").write_text("species,first,peak,last\nHamamelis,360,2,10")
    curve = na.flowering_curves(tmp_path / "a.csv")["Hamamelis"]
    assert (np.flatnonzero(curve) + 1).tolist() == [*range(1, 11), *range(360, 367)]


@pytest.mark.parametrize("rows", [360, 365, 366])
def test_a_column_for_each_species_and_an_aggregate(tmp_path, rows):
    lines = (
        f"{d},{stats.norm.pdf(d, 100, 5)},{9 * stats.norm.pdf(d, 160, 10)}"
        for d in range(1, rows + 1)
    )
    got = summary(
        tmp_path / "all.csv",
        "\n".join(["day,A_a,B b", *lines]),
        aggregates={"Both": ["a a", "B_B"]},
    )
    assert got["peak_doy"].to_dict() == {"A a": 100, "B b": 160, "Both": 100}
    assert got.loc["Both", ["p20_doy", "p80_doy"]].tolist() == [99, 163]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("date\n01/02/2020\n03/04/2020", {}, "line 2: The date '01/02/2020' may be"),
        ("date\n13/02/2020\n02/13/2020\n01/02/2020", {}, "line 4"),
        ("year,month,day\n2023,2,29", {}, "line 2: '2023-02-29' is not a date"),
        ("month,A a,A a\n5,1,2", {}, "second curve for A a"),
        ("month;count\n4;1.250\n5;300", {}, "line 2: the point in '1.250' may mark"),
        ("month,count\n13,1", {}, "13 is not a month"),
        ("first,peak,last\n1 May,1 July,1 June", {}, "line 2: The peak of a"),
        ("first,peak,last\n05-06,1 July,1 August", {}, "'05-06' is not one day"),
        ("first,peak,last\nMay,June,July", {}, "'May' is not one day"),
        ("first,peak,last\n1,2,3", {"aggregates": {"c": ["b"]}}, "b, which has no curve"),
        ("first,peak,last\n1,2,3", {"shift": 999}, "120 days at most"),
    ],
)
def test_bad_sources(tmp_path, text, options, cause):
    with pytest.raises(na.AnthesisError, match=cause):
        summary(tmp_path / "a.csv", text, **options)


def weather(path, early, until="2024-12-31", south=False):
    """Years with one cycle of warmth; the last season's comes so many days early."""
    days = pd.date_range("2020-01-01", until)
    lead = early * (days >= ("2023-07-01" if south else "2024-01-01"))
    mean = 9 - 11 * np.cos(2 * np.pi * (days.day_of_year + lead - 15 - 182 * south) / 365)
    table = pd.DataFrame({"Date": days.strftime("%d/%m/%Y"), "Tmin": mean - 4, "Tmax": mean + 4})
    table[table.index % 50 != 7].to_csv(path, index=False, sep=";", decimal=",")
    return path


@pytest.mark.parametrize(
    ("early", "until", "south"),
    [(10, "2024-12-31", False), (-6, "2024-07-20", False), (10, "2024-03-01", True)],
)
def test_a_warm_year_is_early_by_degree_days(tmp_path, early, until, south):
    peak = 335 if south else 150
    (tmp_path / "a.csv").write_text(f"first,peak,last\n{peak - 20},{peak},{peak + 20}")
    temperatures = weather(tmp_path / "t.csv", early, until, south)
    seasons = na.flowering_curves(tmp_path / "a.csv", temperatures=temperatures)
    assert seasons.shifts["a"] == pytest.approx(-early, abs=1)
    np.testing.assert_allclose(
        seasons["a"], na.flowering_curves(tmp_path / "a.csv", shift=seasons.shifts["a"])["a"]
    )
    assert seasons.summary()["peak_doy"][0] == peak + seasons.shifts["a"]


@pytest.mark.parametrize(
    ("rows", "cause"), [("2024-01-01,3", "one other whole year"), ("2024-01-01,71", "Celsius")]
)
def test_bad_temperatures(tmp_path, rows, cause):
    (tmp_path / "t.csv").write_text(f"date,tmean\n{rows}")
    with pytest.raises(na.AnthesisError, match=cause):
        summary(tmp_path / "a.csv", "first,peak,last\n1,2,3", temperatures=tmp_path / "t.csv")


def test_the_command_writes_curves_plots_and_lists_flowers_to_review(tmp_path, anthesis):
    source, survey = tmp_path / "typed.csv", tmp_path / "a.anthesis"
    source.write_text("species,first,peak,last\nred,1 Mar,1 Apr,1 May\n=$x_$,1 Jun,1 Jul,1 Aug")
    probabilities = [[0.6, 0.4], [0.99, 0.01], [0.1, 0.9]]
    run = made_run(
        [ImageInfo("a.jpg", 99, 99)],
        [[1, 1, 9, 9]] * 3,
        0,
        ("Red", "=$x_$"),
        probabilities=probabilities,
    )
    na.write_boxes(run, survey)
    (lawn_set(tmp_path / "set", range(2)) / "images.csv").write_text("image,date\n0.png,2024-04-02")
    files = {name: tmp_path / f"{name}.csv" for name in ("output", "curves", "review")} | {
        "plot": tmp_path / "p.png"
    }
    options = [part for name, file in files.items() for part in (f"--{name}", file)]
    code, said, notes = anthesis(
        "phenology",
        source,
        *options,
        "--survey",
        survey,
        "--date",
        "2024-07-01",
        "--labels",
        tmp_path / "set",
    )
    assert code == 0
    assert "renamed 1 of 3 flowers, and 2 are far out of season" in said
    assert "1 labelled images have no date" in notes
    table = pd.read_csv(files["output"])
    assert (list(table), table["species"][1]) == (["species", *DAYS], "'=$x_$")
    pd.testing.assert_frame_equal(
        na.flowering_curves(files["curves"]).summary(), na.flowering_curves(source).summary()
    )
    assert pd.read_csv(files["review"])[["renamed", "out_of_season"]].values.tolist() == [
        [True, True],
        [False, True],
    ]
    assert Image.open(files["plot"]).width == 1200
    assert na.open_run(survey).reading.curves is None
    assert "written over" in anthesis("phenology", source, "-o", source)[2]
