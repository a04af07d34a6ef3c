import itertools

import numpy as np
import pytest
from helpers import lawn, write_coco
from PIL import Image

import napari_anthesis as na
from napari_anthesis.errors import AnthesisWarning


@pytest.fixture
def people(tmp_path):
    for name in ("one.png", "two.png"):
        Image.fromarray(lawn(128, 128)).save(tmp_path / name)

    def write(*each, images=("one.png",)):
        return [write_coco(tmp_path / f"p{n}.json", images, b) for n, b in enumerate(each)]

    return write


def agreed(files, **options):
    na.consensus(files, output := files[0].with_name("agreed.json"), **options)
    boxes = na.read_labels(output).boxes
    return sorted(
        (*c, boxes.names[s]) for c, s in zip(boxes.corners.tolist(), boxes.species, strict=True)
    )


def test_the_majority_decides_in_any_order(people, anthesis, tmp_path):
    files = people(
        [(0, 0, 10, 10, 10, 10), (0, 1, 50, 50, 10, 10), (0, 0, 90, 90, 10, 10)],
        [(0, 1, 13, 10, 10, 10), (0, 1, 52, 50, 10, 12)],
        [(0, 1, 10, 13, 10, 10), (0, 0, 90, 10, 10, 10)],
    )
    for order in itertools.permutations(files):
        assert agreed(order) == [(11, 11, 21, 21, "b"), (51, 50, 61, 61, "b")]
    code, table, _ = anthesis("consensus", *files, "-o", tmp_path / "agreed.csv")
    assert (code, table.split()[-4:]) == (0, ["p2.json", "2", "1", "2"])


def test_one_person_has_one_vote_and_neighbours_stay_two(people):
    twice = [(0, 0, 90, 90, 10, 10), (0, 0, 91, 90, 10, 10)]
    pair = [(0, 0, 10, 10, 10, 10), (0, 0, 14, 10, 10, 10)]
    assert agreed(people(twice + pair, pair, [])) == [(10, 10, 20, 20, "a"), (14, 10, 24, 20, "a")]


def test_half_is_no_majority_and_a_tied_species_is_named(people):
    files = people([(0, 1, 10, 10, 10, 10), (0, 0, 50, 50, 9, 9)], [(0, 0, 10, 10, 10, 10)])
    with pytest.warns(AnthesisWarning, match=r"tied for 1 flowers.*one.png at \[15"):
        assert agreed(files) == [(10, 10, 20, 20, "a")]
    assert agreed(people([(0, 0, 50, 50, 9, 9)], [])) == []


def test_only_those_who_labelled_an_image_vote_on_it(people, tmp_path):
    files = people([], [], [])
    for file in files[:2]:
        write_coco(file, ["two.png", "one.png"], [(0, 0, 10, 10, 10, 10)])
    files += [write_coco(tmp_path / "p3.json", ["one.png"], [])]
    with pytest.warns(AnthesisWarning, match=r"Not every file names two\.png"):
        assert len(agreed(files)) == 1


def test_clicks_move_a_box_but_do_not_shrink_it(people, tmp_path):
    (tmp_path / "clicks.csv").write_text("image,x,y,species\none.png,19,15,a\n")
    files = [*people([(0, 0, 10, 10, 10, 10)]), tmp_path / "clicks.csv"]
    with pytest.raises(na.AnthesisError, match="--centre"):
        agreed(files)
    np.testing.assert_allclose(agreed(files, centre=5)[0][:4], (12, 10, 22, 20))


def test_a_file_given_twice_or_as_the_output_is_refused(people):
    first, second = people([], [])
    with pytest.raises(na.AnthesisError, match="each given once"):
        na.consensus([first, second, first], first.with_name("out.json"))
    with pytest.raises(na.AnthesisError, match="written over"):
        na.consensus([first, second], second)
