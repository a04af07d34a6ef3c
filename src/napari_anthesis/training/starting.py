"""The weights that a training starts from."""

from __future__ import annotations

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
    own = {name: tensor.shape for name, tensor in net.state_dict().items()}
    kept = {
        name: tensor
        for name, tensor in theirs.items()
        if (species == earlier.species or tensor.shape == shapes[name])
        and name != MEANS
        and own.get(name) == tensor.shape
    }
    net.adopt(kept, earlier.bands)
    return earlier.label
