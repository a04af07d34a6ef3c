"""LabelMe: one JSON file an image."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from napari_anthesis.formats.annotations import BoxSource, path_parts
from napari_anthesis.formats.per_image import Record, each_image
from napari_anthesis.imagery.mosaic import ImageInfo


def write_labelme(source: BoxSource, path: Path) -> None:
    """Write rectangles and points. LabelMe looks for each image beside its file."""
    for file, image, boxes in each_image(source, path, ".json"):
        rows = zip(
            boxes.corners.round(3).tolist(),
            boxes.species,
            boxes.scores.tolist(),
            boxes.by_person,
            strict=True,
        )
        shapes = [
            {
                "label": boxes.names[species],
                "points": [box[:2]] if box[:2] == box[2:] else [box[:2], box[2:]],
                "shape_type": "point" if box[:2] == box[2:] else "rectangle",
                "group_id": None,
                "flags": {},
            }
            | ({} if own else {"score": round(score, 4)})
            for box, species, score, own in rows
        ]
        content: dict[str, Any] = {
            "version": "5.0.0",
            "flags": {},
            "shapes": shapes,
            "imagePath": path_parts(image.name)[-1],
            "imageData": None,
            "imageHeight": image.height,
            "imageWidth": image.width,
        }
        file.write_text(
            json.dumps(content | ({} if image.frame is None else {"frame": image.frame})), "utf-8"
        )


def labelme_record(content: dict[str, Any]) -> Record:
    """Read every shape as the box around it."""
    corners = []
    for shape in content["shapes"]:
        points = np.array(shape["points"], float).reshape(-1, 2)
        if shape.get("shape_type") == "circle":
            points = points[0] + math.dist(*points) * np.array([[-1], [1]])
        corners.append([*points.min(0), *points.max(0)])
    size = int(content.get("imageWidth") or 0), int(content.get("imageHeight") or 0)
    return Record(
        ImageInfo(str(content["imagePath"]), *size, frame=content.get("frame")),
        corners,
        [str(shape["label"]) for shape in content["shapes"]],
        [float(shape.get("score") or "nan") for shape in content["shapes"]],
    )
