"""Pascal VOC: one XML file an image. Its corners are whole pixels, counted from 1, both inside."""

from __future__ import annotations

import re
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
from defusedxml import ElementTree

from napari_anthesis.errors import AnthesisError, explained
from napari_anthesis.files import files_in
from napari_anthesis.formats.annotations import Annotations, BoxSource, named_boxes
from napari_anthesis.formats.box_table import CORNERS
from napari_anthesis.formats.per_image import label_files
from napari_anthesis.imagery.mosaic import ImageInfo
from napari_anthesis.tables import read_text

_FIRST_PIXEL = np.array([1, 1, 0, 0])
_OBJECT = (
    "  "
    "<object><name>{}</name><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>"
    "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>{}</object>\n"
)


def _text(words: str) -> str:
    return escape(re.sub(r"[\x00-\x1f]", " ", words))


def write_voc(source: BoxSource, path: Path) -> None:
    """Write one XML file, or a folder of them."""
    species = list(map(_text, source.species))
    files = label_files(source.images, path, ".xml")
    for file, image, boxes in zip(
        files, source.images, source.boxes.by_image(len(files)), strict=True
    ):
        corners = boxes.corners.round().astype(int) + _FIRST_PIXEL
        corners[:, 2:] = np.maximum(corners[:, 2:], corners[:, :2])
        scores = (
            "" if own else f"<score>{s:.4f}</score>"
            for s, own in zip(boxes.scores.tolist(), boxes.by_person, strict=True)
        )
        with file.open("w", encoding="utf-8") as out:
            out.write(
                '<?xml version="1.0" encoding="utf-8"?>\n<annotation>\n'
                f"  <filename>{_text(image.name)}</filename>\n"
                + ("" if image.frame is None else f"  <frame>{image.frame}</frame>\n")
                + f"  <size><width>{image.width}</width><height>{image.height}</height>"
                + "<depth>3</depth></size>\n"
            )
            rows = zip(boxes.species.tolist(), corners.tolist(), scores, strict=True)
            out.writelines(_OBJECT.format(species[kind], *box, score) for kind, box, score in rows)
            out.write("</annotation>\n")


def read_voc(path: Path) -> Annotations:
    """Read one XML file, or all in a folder."""
    images, corners, species, index, scores = [], [], [], [], []
    for number, file in enumerate(files_in(path, [".xml"]) if path.is_dir() else [path]):
        with explained(f"{file} is not valid Pascal VOC", "Export it as Pascal VOC again."):
            root = ElementTree.fromstring(read_text(file).lstrip())
            if root.tag != "annotation" or not (name := root.findtext("filename", "").strip()):
                raise AnthesisError(
                    f"{file} is not Pascal VOC: it has no <annotation> with a <filename>."
                )
            size = [int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height")]
            frame = root.findtext("frame")
            if path.is_dir() and "/" not in name.replace("\\", "/"):
                name = (file.parent.relative_to(path) / name).as_posix()
            images.append(ImageInfo(name, size[0], size[1], frame=int(frame) if frame else None))
            for flower in root.iterfind("object"):
                corners.append([float(flower.findtext(f"bndbox/{c}", "no " + c)) for c in CORNERS])
                species.append(flower.findtext("name", ""))
                scores.append(float(flower.findtext("score") or "nan"))
                index.append(number)
    edges = (np.reshape(corners, (-1, 4)) - _FIRST_PIXEL).clip(min=0)
    return Annotations(
        tuple(images), named_boxes(edges, species, np.array(index, int), np.array(scores))
    )
