"""napari's writer for flower layers."""

from __future__ import annotations

from typing import Any

from napari_anthesis.errors import AnthesisError
from napari_anthesis.store.export import write_boxes
from napari_anthesis.viewer.overlay import KEY


def write_flowers(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write every accepted flower of the layer's run, and not only those that the layer holds."""
    flowers = attributes.get("metadata", {}).get(KEY)
    if flowers is None:
        raise AnthesisError(
            f"The layer '{attributes.get('name')}' holds no flowers from Detect. Save it with "
            "napari's own writer."
        )
    write_boxes(flowers.run, path)
    return [str(path)]
