import numpy as np
import pytest
from helpers import made_run
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import napari_anthesis as na
from napari_anthesis.boxes import Boxes
from napari_anthesis.evaluation.metrics import score, unbiased_threshold
from napari_anthesis.imagery.mosaic import ImageInfo

LABELS = Boxes.labelled([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]], [0, 0, 1], ["a", "b"])
FOUND = Boxes.labelled(
    [[0, 0, 10, 10], [1, 0, 11, 10], [23, 3, 27, 7], [40, 0, 50, 10], [70, 0, 80, 10]],
    1,
    ["B", "A"],
    scores=[0.9, 0.8, 0.7, 0.6, 0.2],
)


@pytest.mark.parametrize(
    ("options", "hits"),
    [
        ({}, 1),
        ({"within": 3}, 2),
        ({"by_species": False}, 2),
        ({"within": 3, "by_species": False}, 3),
    ],
)
def test_each_label_is_hit_once(options, hits):
    scores = score(FOUND, LABELS, threshold=0.5, **options)
    assert (scores.precision, scores.recall, scores.f1) == (hits / 4, hits / 3, 2 * hits / 7)
    assert scores.count_ratio == 4 / 3


def test_boxes_in_another_image_or_a_crowd():
    assert score(FOUND.moved(np.array([1])), LABELS, within=1000).hits == 0
    assert score(FOUND, LABELS, crowds=Boxes.labelled([[60, 0, 99, 20]])).predicted == 4


def test_nothing_found_and_nothing_labelled():
    assert (score(FOUND[:0], LABELS).precision, score(FOUND[:0], LABELS).f1) == (None, 0)
    assert (score(FOUND, LABELS[:0]).recall, score(FOUND, LABELS[:0]).ap) == (None, None)


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_agrees_with_pycocotools(tmp_path, seed):
    rng = np.random.default_rng(seed)
    images, names = [ImageInfo(f"{n}.png", 200, 200) for n in range(3)], ["a", "b"]
    start = rng.integers(0, 150, (60, 2))
    corners = np.hstack([start, start + rng.integers(15, 40, (60, 2))])
    image, species, pick = (
        np.arange(60) // 20,
        rng.integers(0, 2, 60),
        np.sort(rng.integers(0, 60, 90)),
    )
    truth = made_run(images, corners, species, names, image=image)
    moved = (corners[pick] + rng.normal(0, 2, (90, 4))).round(2)
    found = made_run(
        images, moved, species[pick], names, image=image[pick], scores=rng.uniform(0.5, 1, 90)
    )
    for name, run in (("truth", truth), ("found", found)):
        na.write_boxes(run, tmp_path / f"{name}.json")
    reference = COCOeval(COCO(tmp_path / "truth.json"), COCO(tmp_path / "found.json"), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    ours = score(found.boxes, truth.boxes)
    assert (ours.ap, ours.ap50) == pytest.approx(reference.stats[:2], abs=1e-6)


def test_the_unbiased_threshold_accepts_as_many_as_there_are():
    assert FOUND.reaching(unbiased_threshold(FOUND.scores, 3)).sum() == 3
