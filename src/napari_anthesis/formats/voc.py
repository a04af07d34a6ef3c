"""Pascal VOC: one XML file an image. Its corners are whole pixels, counted from 1, both inside."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from napari_anthesis.formats.annotations import BoxSource
from napari_anthesis.formats.box_table import CORNERS
from napari_anthesis.formats.lines import chosen, filled, named, write_lines
from napari_anthesis.formats.per_image import Record, each_image, xml_text
from napari_anthesis.imagery.mosaic import ImageInfo

_FIRST_PIXEL = np.array([1, 1, 0, 0])
_HEAD = """<?xml version="1.0" encoding="utf-8"?>
<annotation>
  <filename>{}</filename>{}
  <size><width>{}</width><height>{}</height><depth>3</depth></size>
"""
_OBJECT = (
    "  <object><name>%s</name><pose>Unspecified</pose><truncated>0</truncated>"
    "<difficult>0</difficult><bndbox><xmin>%s</xmin><ymin>%s</ymin><xmax>%s</xmax><ymax>%s</ymax>"
    "</bndbox>%s</object>\n"
)


def write_voc(source: BoxSource, path: Path) -> None:
    """Write one XML file, or a folder of them."""
    for file, image, boxes in each_image(source, path, ".xml"):
        corners = boxes.corners.round().astype(int) + _FIRST_PIXEL
        corners[:, 2:] = np.maximum(corners[:, 2:], corners[:, :2])
        columns = [
            named(boxes.names, boxes.species, xml_text),
            *corners.T,
            chosen(boxes.by_person, "", filled("<score>%s</score>", boxes.scores)),
        ]
        frame = "" if image.frame is None else f"<frame>{image.frame}</frame>"
        with file.open("wb") as out:
            out.write(_HEAD.format(xml_text(image.name), frame, image.width, image.height).encode())
            write_lines(out, _OBJECT, [columns])
            out.write(b"</annotation>\n")


def voc_record(root: Element) -> Record:
    """Read an ``<annotation>``. A flower that is marked as difficult is a flower too."""
    if root.tag != "annotation" or (root.find("filename"), root.find("size")) == (None, None):
        raise ValueError("it is no <annotation> with a <filename> or a <size>")
    name = root.findtext("filename", "").strip()
    width, height = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    frame, flowers = root.findtext("frame"), root.findall("object")
    boxes = (flower if (box := flower.find("bndbox")) is None else box for flower in flowers)
    corners = [[float(box.findtext(c) or f"no {c}") for c in CORNERS] for box in boxes]
    return Record(
        ImageInfo(name, width, height, frame=int(frame) if frame else None),
        (np.reshape(corners, (-1, 4)) - _FIRST_PIXEL).clip(min=0).tolist(),
        [flower.findtext("name", "") for flower in flowers],
        [float(flower.findtext("score") or "nan") for flower in flowers],
    )
