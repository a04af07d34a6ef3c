"""Take the pictures in docs/pictures by going through the tutorial on the drawn meadow.

xvfb-run -a -s "-screen 0 1600x1000x24" python scripts/screenshots.py
"""

import contextlib
import tempfile
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtTest import QTest

import napari_anthesis as na
from napari_anthesis.datasets.drawn.meadow import write_meadow
from napari_anthesis.viewer.editor import Editor
from napari_anthesis.widgets.follower import open_widget

PICTURES = Path(__file__).absolute().parents[1] / "docs/pictures"


def shoot(panel, name: str) -> None:
    """Wait for a panel's work, and save the window without the lines that name a folder."""
    while panel.job:
        QTest.qWait(100)
    panel.status.clear()
    QTest.qWait(1500)
    pixels = viewer.window.screenshot(flash=False)[..., :3]
    Image.fromarray(pixels).save(PICTURES / f"{name}.jpg", quality=82)


PICTURES.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    write_meadow(Path("drawn-meadow.tif"))
    viewer = napari.Viewer()
    viewer.window.resize(1400, 860)
    detect = open_widget(viewer, "Detect")
    na.show(viewer, "drawn-meadow.tif")
    detect.detect.click()
    viewer.scene.camera.zoom = 1.1
    shoot(detect, "detect")

    review = open_widget(viewer, "Review")
    overlay = review.overlay()
    editor = Editor(overlay.flowers)
    for colour, species in (("white", "Daisy"), ("yellow", "Buttercup"), ("red or pink", "Clover")):
        editor.rename_species(colour, species)
    boxes = overlay.flowers.run.boxes
    editor.replace("delete", boxes[np.flatnonzero(boxes.species == 3)], boxes[:0])
    for _ in range(14):
        review.next_area.click()
        review.check.click()
    viewer.scene.camera.zoom *= 0.7
    review.gallery_fold.toggleButton().click()
    shoot(review, "review")

    train = open_widget(viewer, "Train")
    train.minutes.setValue(0.25)
    train.train.click()
    shoot(train, "train")

    seasons = open_widget(viewer, "Phenology")
    Path("made-up-dates.csv").write_text(
        "species,first,peak,last\nDaisy,1 Mar,25 May,1 Oct\nButtercup,1 Apr,1 May,25 May\n"
        "Clover,20 May,5 Jul,20 Sep\n"
    )
    seasons.form.source.setText("made-up-dates.csv")
    seasons.form.changed.emit()
    while not seasons.use.isEnabled():
        QTest.qWait(100)
    seasons.use.click()
    shoot(seasons, "phenology")
    viewer.close()
