"""Pascal VOC: one XML file an image. Its corners are whole pixels, counted from 1, both inside."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from napari_anthesis.formats.annotations import BoxSource
from napari_anthesis.formats.box_table import CORNERS
from napari_anthesis.formats.per_image import Record, each_image, xml_text
from napari_anthesis.imagery.mosaic import ImageInfo

_FIRST_PIXEL = np.array([1, 1, 0, 0])
_HEAD = """<?xml version="1.0" encoding="utf-8"?>
<annotation>
  <filename>{}</filename>{}
  <size><width>{}</width><height>{}</height><depth>3</depth></size>
"""
_OBJECT = (
    "  <object><name>{}</name><pose>Unspecified</pose><truncated>0</truncated>"
    "<difficult>0</difficult><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    "</bndbox>{}</object>\n"
)


def write_voc(source: BoxSource, path: Path) -> None:
    """Write one XML file, or a folder of them."""
    species = list(map(xml_text, source.species))
    for file, image, boxes in each_image(source, path, ".xml"):
        corners = boxes.corners.round().astype(int) + _FIRST_PIXEL
        corners[:, 2:] = np.maximum(corners[:, 2:], corners[:, :2])
        scores = (
            "" if own else f"<score>{s:.4f}</score>"
            for s, own in zip(boxes.scores.tolist(), boxes.by_person, strict=True)
        )
        frame = "" if image.frame is None else f"<frame>{image.frame}</frame>"
        with file.open("w", encoding="utf-8") as out:
            out.write(_HEAD.format(xml_text(image.name), frame, image.width, image.height))
            rows = zip(boxes.species.tolist(), corners.tolist(), scores, strict=True)
            out.writelines(_OBJECT.format(species[kind], *box, score) for kind, box, score in rows)
            out.write("</annotation>\n")


def voc_record(root: Element) -> Record:
    """Read an ``<annotation>``."""
    if not (name := root.findtext("filename", "").strip()):
        raise ValueError("it has no <filename>")
    width, height = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    frame, flowers = root.findtext("frame"), root.findall("object")
    corners = [[float(f.findtext(f"bndbox/{c}", f"no {c}")) for c in CORNERS] for f in flowers]
    return Record(
        ImageInfo(name, width, height, frame=int(frame) if frame else None),
        (np.reshape(corners, (-1, 4)) - _FIRST_PIXEL).clip(min=0).tolist(),
        [flower.findtext("name", "") for flower in flowers],
        [float(flower.findtext("score") or "nan") for flower in flowers],
    )
