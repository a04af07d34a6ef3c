"""The weights that a training starts from."""

from __future__ import annotations

from torch import Tensor

from napari_anthesis.architectures import Architecture
from napari_anthesis.models.model import Model, build, load_model
from napari_anthesis.models.net import Net

MEANS = "levels.mean"


def first_weights(net: Net, earlier: Model | None, species: tuple[str, ...]) -> str:
    """Start a network from an earlier model of its kind, or else its own way; say from what."""
    if earlier is None and (origin := net.start()):
        return origin
    earlier = earlier or load_model()
    theirs = earlier.net.state_dict()
    # The layers that name species are those whose shape depends on their number.
    other = build(Architecture.parse(earlier.architecture), earlier.bands, len(earlier.species) + 1)
    shapes = {name: tensor.shape for name, tensor in other.state_dict().items()}
    own = {name: _apart_from_bands(tensor) for name, tensor in net.state_dict().items()}
    kept = {
        name: tensor
        for name, tensor in theirs.items()
        if (species == earlier.species or tensor.shape == shapes[name])
        and name != MEANS
        and own.get(name) == _apart_from_bands(tensor)
    }
    net.adopt(kept, earlier.bands)
    return earlier.label


def _apart_from_bands(tensor: Tensor) -> tuple[int, ...]:
    """Return a shape that another fusion changes, and other bands do not."""
    return tuple(tensor.shape[:1] if tensor.ndim == 4 else tensor.shape)
