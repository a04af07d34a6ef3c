import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest
import simulations

import napari_anthesis as na
from napari_anthesis.errors import AnthesisWarning

GROUND = [100, 40, 0, 75, 210]
COUNTS = pd.DataFrame(
    {"site": "A", "plot": list("12345"), "date": "2024-06-14", "species": "Bellis perennis"}
    | {"count": [110, 38, 2, 80, 220]}
)
CLEAN = "plot,date,species,count\n" + "".join(
    f"{n},2024-06-14,Bellis perennis,{count}\n" for n, count in enumerate(GROUND, 1)
)


def write_excel(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def saved(folder, kind):
    day, rows = dt.datetime(2024, 6, 14), list(enumerate(GROUND, 1))
    if kind == "excel":
        cells = [(float(n), day, "bellis_perennis", count, "a\tnote\n") for n, count in rows]
        table = [("Field counts",), (), ("Plot ID", "Date", "Species", "Count", "Notes"), *cells]
        return write_excel(folder / "a.xlsx", About=[("By us",)], Counts=table)
    if kind == "wide":
        cells = [(f"0{n}", 45457, count, "dry") for n, count in rows]
        return write_excel(
            folder / "a.xlsx", A=[("plot", "date", "Bellis Perennis", "soil"), *cells]
        )
    text = CLEAN.replace(",", ";").replace("2024-06-14", "14.06.2024").upper() + ";;;\nTotal;;;425"
    (folder / "a.csv").write_text(CLEAN if kind == "clean" else text, "utf-8-sig")
    return folder / "a.csv"


@pytest.mark.parametrize("kind", ["clean", "european", "excel", "wide"])
def test_the_ratio_is_the_same_however_the_table_is_saved(tmp_path, kind):
    check = na.ground_check(COUNTS, saved(tmp_path, kind))
    (row,) = check.ratios.itertuples()
    each = np.array([1.1, 0.95, 80 / 75, 220 / 210])
    expected = (5, 450 / 425, each.mean(), each.std(ddof=1))
    assert (row.pairs, row.ratio, row.mean_ratio, row.sd_ratio) == pytest.approx(expected, abs=1e-4)
    assert 0.95 < row.low < row.ratio < row.high < 1.2
    assert check.unmatched.empty


@pytest.mark.parametrize("typed", ["1 200", "1\N{NO-BREAK SPACE}200", "1'200"])
def test_thousands_that_leave_no_doubt(tmp_path, typed):
    (tmp_path / "a.csv").write_text(CLEAN.replace(",100", f",{typed}"), "utf-8")
    assert na.ground_check(COUNTS, tmp_path / "a.csv").pairs["ground"][0] == 1200


def test_every_row_without_a_match_is_listed_with_its_cause():
    counts = pd.concat([COUNTS, COUNTS[:1].assign(site="B")], ignore_index=True)
    counts["share_seen"] = [1, 1, 1, 1, 0.5, 1]
    rows = [
        ("", "1", "2024-06-14", "Bellis perennis", 5, "several sites"),
        ("C", "1", "2024-06-14", "Bellis perennis", 5, "this site has no such plot"),
        ("A", "9", "2024-06-14", "Bellis perennis", 5, "no such plot"),
        ("A", "2", "2024-06-16", "Bellis perennis", 5, "is of 2024-06-14"),
        ("A", "2", "2024-06-14", "Bellis perenis", 5, "nearest: Bellis perennis"),
        ("A", "3", "2024-06-14", "Bellis perennis", None, "is blank"),
        ("A", "5", "2024-06-14", "Bellis perennis", 5, "only 50%"),
        ("a", "4", "2024-06-14", "Bellis perennis", 0, None),
    ]
    ground = pd.DataFrame(rows, columns=["site", "plot", "date", "species", "count", "why"])
    check = na.ground_check(counts, ground)
    assert check.unmatched["line"].tolist() == list(range(2, 9))
    assert all(
        row[-1] in problem for row, problem in zip(rows, check.unmatched["problem"], strict=False)
    )
    assert check.pairs[["ground", "count"]].to_numpy().tolist() == [[0, 80]]
    assert len(na.ground_check(counts, ground, within=2).pairs) == 2
    with pytest.warns(AnthesisWarning, match="not calibrated"):
        assert check.calibrated()["estimate"].isna().all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\n2,", "\n1,", "line 3: the plot 1 has a second count"),
        ("\n2,", "\n,", "line 3: this count has no plot"),
        (",40", ",-4", "not a number of flowers"),
        (",40", ",many", "not a number"),
        ("2024-06-14", "06/07/2024", "may be 2024-06-07 or 2024-07-06"),
        (",count", ",total seen", "no column 'count'"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, old, new, cause):
    (tmp_path / "a.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(na.AnthesisError, match=cause):
        na.ground_check(COUNTS, tmp_path / "a.csv")


def test_workbooks_that_cannot_be_read_safely(tmp_path):
    table = [("plot", "date", "count"), (1, "2024-06-14", 5)]
    with pytest.raises(na.AnthesisError, match="each of the sheets June, July"):
        na.ground_check(COUNTS, write_excel(tmp_path / "a.xlsx", June=table, July=table))
    (tmp_path / "a.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    with pytest.raises(na.AnthesisError, match=r"Save it as \.xlsx"):
        na.ground_check(COUNTS, tmp_path / "a.xls")


def test_the_command_calibrates_and_draws(tmp_path, anthesis):
    COUNTS.assign(model="mine").to_csv(counts := tmp_path / "counts.csv", index=False)
    out = [tmp_path / name for name in ("ratios.csv", "calibrated.csv", "pairs.png")]
    options = ["-o", out[0], "--calibrated", out[1], "--plot", out[2]]
    code, report, _ = anthesis("ground", counts, saved(tmp_path, "excel"), *options)
    assert (code, "image over ground 1.06" in report, out[2].exists()) == (0, True, True)
    table = pd.read_csv(out[1])
    np.testing.assert_allclose(table["estimate"], COUNTS["count"] * 425 / 450, atol=0.06)
    assert ((table["low"] <= GROUND) & (table["high"] > GROUND) & (table["model"] == "mine")).all()


def test_the_intervals_hold():
    assert min(simulations.ground_counts(40, 5).values()) >= 0.9
