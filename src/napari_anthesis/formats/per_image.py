"""File names for the formats that keep one file for each image."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from napari_anthesis.errors import AnthesisError
from napari_anthesis.formats.annotations import path_parts
from napari_anthesis.imagery.mosaic import ImageInfo


def label_names(images: Sequence[ImageInfo], suffix: str) -> list[Path]:
    """Name a label file after each image, always inside the folder that it is put in."""

    def named(image: ImageInfo, *, whole: bool) -> Path:
        parts = [
            re.sub(r'^\.+|[<>:"|?*/\x00-\x1f]', "_", part)
            for part in path_parts(image.name) or ("_",)
        ]
        stem = parts[-1] if whole else PurePosixPath(parts[-1]).stem
        frame = "" if image.frame is None else f"_frame{image.frame:04}"
        return Path(*parts[:-1], f"{stem}{frame}{suffix}")

    short = [named(image, whole=False) for image in images]
    uses = Counter(str(name).casefold() for name in short)
    names = [
        name if uses[str(name).casefold()] == 1 else named(image, whole=True)
        for name, image in zip(short, images, strict=True)
    ]
    if len({str(name).casefold() for name in names}) < len(names):
        raise AnthesisError(
            "Two images have names that differ only in case or punctuation. Rename one, or "
            "export as CSV."
        )
    return names


def label_files(images: Sequence[ImageInfo], path: Path, suffix: str) -> list[Path]:
    """Return where each image's labels go: `path` itself if it has `suffix`, or else below it."""
    if path.suffix.lower() == suffix:
        return [path]
    files = [path / name for name in label_names(images, suffix)]
    for folder in {file.parent for file in files}:
        folder.mkdir(parents=True, exist_ok=True)
    return files
