"""Choose where a model runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from napari_anthesis.detection.engine import Engine, Runner
from napari_anthesis.models.device import Device
from napari_anthesis.models.model import Model
from napari_anthesis.progress import Progress


@contextmanager
def running(
    model: Model, device: str, precision: str, batch: int | None, scheduler: Any, progress: Progress
) -> Iterator[Runner]:
    """Make a model ready on this computer or, with a `scheduler`, on a cluster's workers."""
    if scheduler is None:
        yield Engine(model, Device.choose(device, precision), batch)
        return
    from napari_anthesis.detection.cluster import ClusterEngine, connected

    with (
        connected(scheduler) as client,
        closing(ClusterEngine(client, model, (device, precision), batch, progress)) as engine,
    ):
        yield engine
