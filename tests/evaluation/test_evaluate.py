import json
import re
from html.parser import HTMLParser

import pytest
from helpers import RED, lawn, lawn_set, write_coco
from PIL import Image
from simulations import made_run

import napari_anthesis as na
from napari_anthesis.errors import AnthesisWarning

NAMES = ("<script>a</script>", "_$b$ 花")
IMAGES = ["one.png", "two.png", "three.png"]
LABELS = [
    (0, 0, 10, 10, 16, 16),
    (0, 1, 50, 10, 16, 16),
    (1, 0, 10, 10, 16, 16),
    (2, 1, 30, 30, 16, 16),
]


@pytest.fixture
def labels(tmp_path):
    for name in IMAGES:
        Image.fromarray(lawn(96, 96, [(18, 18, RED)])).save(tmp_path / name)
    return write_coco(tmp_path / "labels.json", IMAGES, LABELS, NAMES)


@pytest.fixture
def found(tmp_path):
    """Two hits, a wrong species, a false box and a miss."""
    boxes = [LABELS[0], (0, 0, 50, 10, 16, 16), LABELS[2], (1, 1, 60, 60, 16, 16)]
    scored = [(*box, {"score": s}) for box, s in zip(boxes, (0.9, 0.8, 0.7, 0.6), strict=True)]
    return write_coco(tmp_path / "found.json", IMAGES, scored, NAMES)


def test_table_json_and_report_agree(labels, found, anthesis, tmp_path):
    report = tmp_path / "report.html"
    code, text, _ = anthesis(
        "evaluate", labels, "--predictions", found, "--json", "--report", report
    )
    result = json.loads(text)
    assert (code, result["f1"], result["count_ratio"], result["count_error"]) == (0, 0.5, 1, 2 / 3)
    assert result["species"][NAMES[0]]["recall"] == 1
    assert result["confusion"] == {
        "species": list(NAMES),
        "counts": [[2, 0, 0], [1, 0, 1], [0, 1, 0]],
    }
    assert result["confusion_at_075"]["counts"] == [[1, 0, 1], [1, 0, 1], [0, 0, 0]]
    table = anthesis("evaluate", labels, "--predictions", found)[1]
    assert re.search(r"All +4 +4 +1.000 +0.500 +0.500 +0.500", table)

    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed(report.read_text("utf-8"))
    assert not {"script", "link", "a"} & {tag for tag, _ in tags}
    sources = [attributes["src"].partition(";")[0] for tag, attributes in tags if tag == "img"]
    assert sources == ["data:image/svg+xml"] * 3 + ["data:image/jpeg"] * 3
    assert {*NAMES, "0.500", "three.png at x 38, y 38"} <= set(words)


def test_a_report_with_nothing_found_or_labelled(labels, tmp_path):
    empty = write_coco(tmp_path / "empty.json", IMAGES, [], NAMES)
    for truth, boxes, f1 in ((labels, empty, 0), (empty, labels, 0), (empty, empty, None)):
        assert na.evaluate(truth, predictions=boxes, report=tmp_path / "r.html").f1 == f1


def test_people_and_the_model_on_the_same_images(labels, found, tmp_path):
    first = write_coco(tmp_path / "first.json", IMAGES[:2], LABELS[:3], NAMES)
    second = tmp_path / "second.csv"
    second.write_text(
        f"image,xmin,ymin,xmax,ymax,species\none.png,10,10,26,26,{NAMES[0]}\nthree.png,1,1,9,9,{NAMES[1]}\n",
        "utf-8",
    )
    result = na.evaluate(labels, predictions=found, people=[first, second])
    rows = {name: (s.labelled, s.predicted, s.hits) for name, s in result.people.items()}
    assert rows == {"found.json": (2, 2, 1), "first.json": (2, 2, 2), "second.csv": (2, 1, 1)}
    assert result.labelled == 4
    assert "on the same 1 images" in str(result)


@pytest.mark.parametrize(
    "text",
    [
        "image,count\none.png,3\ntwo.png,0\n",
        "Counts by eye\n\nFile;Number\nONE.PNG;3,0\ntwo.png;0\nthree.png;\n",
    ],
)
def test_counts_alone_are_judged_and_a_blank_is_no_zero(labels, tmp_path, text):
    (tmp_path / "counts.csv").write_text(text)
    with pytest.warns(AnthesisWarning, match=r"no count for three\.png"):
        result = na.evaluate(
            labels, predictions=tmp_path / "counts.csv", report=tmp_path / "r.html"
        )
    assert (result.labelled, result.predicted, result.count_error, result.f1) == (3, 3, 1, None)
    assert "no count for three.png" in (tmp_path / "r.html").read_text("utf-8")


def test_our_own_count_table_is_judged_by_species(labels, found, tmp_path):
    na.count(found, image=tmp_path).to_csv(tmp_path / "counts.csv")
    result = na.evaluate(labels, predictions=tmp_path / "counts.csv")
    assert [result.species[name].count_ratio for name in NAMES] == [1.5, 0.5]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("one.png,2.5", "line 2: 2.5 is not a number of flowers"),
        ("one.png,1.000", "may mark thousands"),
        ("one.png,-1", "line 2"),
        ("one.png,about 9", "not a number"),
        ("one.png,1\none.png,2", "line 3: one.png has a second count"),
        ("one.png,", "no count for any"),
    ],
)
def test_bad_counts(labels, tmp_path, rows, message):
    (tmp_path / "counts.csv").write_text(f"image,count\n{rows}\n")
    with pytest.raises(na.AnthesisError, match=message):
        na.evaluate(labels, predictions=tmp_path / "counts.csv")


def test_ground_that_a_run_did_not_search_is_not_held_against_it(labels, tmp_path):
    run = na.detect(tmp_path / "one.png", flower_size=16, region=(0, 0, 40, 96))
    with pytest.warns(AnthesisWarning, match="3 labels lie on ground that the run did not search"):
        result = na.evaluate(labels, predictions=run)
    assert (result.labelled, result.recall) == (1, 1)


def test_a_file_that_leaves_out_an_image_says_so(labels, tmp_path):
    some = write_coco(tmp_path / "some.json", IMAGES[:2], LABELS[:3], NAMES)
    with pytest.warns(AnthesisWarning, match=r"does not name three\.png"):
        assert na.evaluate(labels, predictions=some).recall == 0.75


def test_judging_on_learned_images_is_noted(tmp_path):
    folder = lawn_set(tmp_path / "set", range(2))
    with pytest.warns(AnthesisWarning, match="flatter"):
        assert na.evaluate(folder, na.train(folder, steps=1), flower_size=16).as_dict()["notes"]


def test_intervals_come_from_the_images(tmp_path):
    dataset = na.read_labels(lawn_set(tmp_path / "set", range(6)))
    kept = dataset.boxes[dataset.boxes.images < 3]
    run = made_run(dataset.mosaics, kept.corners, kept.species, kept.names, image=kept.images)
    result = na.evaluate(dataset, predictions=run)
    # The share of images in which all is found is binomial, with six draws of one half.
    assert result.intervals()["count_ratio"] == pytest.approx([1 / 6, 5 / 6])
    assert (
        na.evaluate(
            dataset.subset([0, 1]), predictions=made_run(dataset.mosaics[:2], [], 0, kept.names)
        ).intervals()
        == {}
    )
