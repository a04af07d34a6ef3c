"""ImageJ's Cell Counter: one XML file an image, of the pixels that were clicked."""

from __future__ import annotations

import math
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from napari_anthesis.formats.annotations import BoxSource
from napari_anthesis.formats.lines import write_lines
from napari_anthesis.formats.per_image import Record, each_image, xml_text
from napari_anthesis.imagery.mosaic import ImageInfo

ROOT = "CellCounter_Marker_File"

_HEAD = f"""<?xml version="1.0" encoding="UTF-8"?>
<{ROOT}>
 <Image_Properties><Image_Filename>{{}}</Image_Filename></Image_Properties>
 <Marker_Data>
  <Current_Type>0</Current_Type>
"""
_TYPE = "  <Marker_Type><Type>{}</Type><Name>{}</Name>\n"
_MARKER = "   <Marker><MarkerX>%s</MarkerX><MarkerY>%s</MarkerY><MarkerZ>{}</MarkerZ></Marker>\n"


def write_cell_counter(source: BoxSource, path: Path) -> None:
    """Write the centres, with one type of marker for each species."""
    for file, image, boxes in each_image(source, path, ".xml"):
        marker, centres = _MARKER.format((image.frame or 0) + 1), boxes.centres.astype(int)
        with file.open("wb") as out:
            out.write(_HEAD.format(xml_text(image.name)).encode())
            for number, name in enumerate(boxes.names):
                out.write(_TYPE.format(number + 1, xml_text(name)).encode())
                write_lines(out, marker, [list(centres[boxes.species == number].T)])
                out.write(b"  </Marker_Type>\n")
            out.write(f" </Marker_Data>\n</{ROOT}>\n".encode())


def cell_counter_records(root: Element) -> list[Record]:
    """Read the clicks on each slice."""
    name = root.findtext("Image_Properties/Image_Filename", "").strip()
    slices: dict[int, list[tuple[list[float], str]]] = defaultdict(list)
    for kind in root.iterfind("Marker_Data/Marker_Type"):
        species = kind.findtext("Name") or f"Type {kind.findtext('Type', '').strip()}"
        for marker in kind.iterfind("Marker"):
            x, y = (float(marker.findtext(f"Marker{axis}", f"no {axis}")) + 0.5 for axis in "XY")
            slices[max(1, int(marker.findtext("MarkerZ") or 1)) - 1].append(([x, y, x, y], species))
    return [
        Record(
            ImageInfo(name, frame=frame or None),
            [c for c, _ in clicks],
            [s for _, s in clicks],
            [math.nan] * len(clicks),
        )
        for frame, clicks in sorted(slices.items()) or [(0, [])]
    ]
