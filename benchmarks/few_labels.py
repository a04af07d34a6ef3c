"""Train from a few labels, and score at the model's own threshold.

    python benchmarks/few_labels.py DATA [portulaca] [tomato] [sorghum]

Each of three seeded draws takes whole training images until it has about the wanted labels.
With --tune, the score is on the other training images, and the test folder is not read.
"""

import argparse
from pathlib import Path

import numpy as np

import napari_anthesis as na
from napari_anthesis.datasets.dataset import Dataset

CASES = {
    "portulaca": (130, "fast", 0.5, {"centre": 10}),
    "tomato": (100, "fast", 0.5, {}),
    "sorghum": (100, "accurate", 2, {}),
}


def draw(dataset: Dataset, labels: int, seed: int) -> tuple[list[int], list[int]]:
    """Return random images with 0.9 to 1.1 times so many labels, and the other images."""
    counts = np.bincount(dataset.boxes.images, minlength=len(dataset.mosaics))
    order, chosen = np.random.default_rng(seed).permutation(len(counts)).tolist(), []
    for image in order:
        if counts[chosen].sum() < 0.9 * labels and counts[[*chosen, image]].sum() <= 1.1 * labels:
            chosen.append(image)
    return chosen, [image for image in order if image not in chosen]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(CASES))
    parser.add_argument("--tune", action="store_true")
    given = parser.parse_args()
    for name in given.sets:
        labels, architecture, minutes, matching = CASES[name]
        whole, results = na.read_labels(given.data / name / "train"), []
        for seed in range(3):
            chosen, others = draw(whole, labels, seed)
            model = na.train(
                whole.subset(chosen),
                architecture=architecture,
                minutes=minutes,
                seed=seed,
                device="cpu",
            )
            judged = whole.subset(others) if given.tune else given.data / name / "test"
            s = na.evaluate(judged, model, **matching)
            results.append((s.f1, s.count_ratio))
            print(
                f"  {model.provenance['labels']} labels, threshold {model.threshold}: F1 "
                f"{s.f1:.3f}, count ratio {s.count_ratio:.2f}",
                flush=True,
            )
        print(f"{name}, {architecture}: mean F1 and count ratio", np.mean(results, 0).round(3))
