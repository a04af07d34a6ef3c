"""YOLO's side of detectors.py, which runs this in the peers' environment."""

import contextlib
import csv
import json
import sys
import time
from pathlib import Path

from peers import YOLO, fit
from PIL import Image


def main(folder: Path) -> None:
    """Train, then write the boxes of whole images at the scale of the training tiles."""
    task = json.loads((folder / "task.json").read_text())
    start = time.perf_counter()
    model = YOLO(fit(folder, folder / "set/data.yaml", task["minutes"], task["device"]))
    times = {"training_seconds": time.perf_counter() - start}
    for part, files in task["images"].items():
        rows, pixels, start = [], 0, time.perf_counter()
        for file in files:
            image = Image.open(file)
            size = 32 * round(task["zoom"] * max(image.size) / 32)
            (found,) = model(
                image, imgsz=size, conf=0.001, max_det=1000, device=task["device"], verbose=False
            )
            rows += [
                (file, *box, s, found.names[int(c)]) for *box, s, c in found.boxes.data.tolist()
            ]
            pixels += image.width * image.height
        times["mp_per_second"] = pixels / 1e6 / (time.perf_counter() - start)
        (folder / "times.json").write_text(json.dumps(times))
        with (folder / f"{part}.csv").open("w", newline="") as table:
            header = ("image", "xmin", "ymin", "xmax", "ymax", "score", "species")
            csv.writer(table).writerows([header, *rows])


if __name__ == "__main__":
    with contextlib.chdir(sys.argv[1]):
        main(Path.cwd())
