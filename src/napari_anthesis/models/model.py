"""A detector with all that is needed to use it, and its file."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from napari_anthesis.errors import AnthesisError, explained
from napari_anthesis.files import PathLike, existing, written_whole
from napari_anthesis.models.fast import FastNet

FORMAT_VERSION = 1
SUFFIX = ".safetensors"
STARTER = Path(__file__).with_name("starter.safetensors")
ARCHITECTURES = ("fast",)

_KEY = "napari-anthesis"
_MOST_SPECIES = 10_000


@dataclass(frozen=True, eq=False)
class Model:
    """A trained detector.

    Attributes
    ----------
    net : FastNet
    species, bands : tuple of str
        What it tells apart, and the bands that it needs.
    flower_size : float
        How many pixels across the flowers were in the images it learned from.
    threshold : float
        The score from which a box is accepted, unless the user says otherwise.
    note : str
        What every user should be told.
    provenance : dict
        What it was trained on, and how.
    """

    net: FastNet = field(repr=False)
    species: tuple[str, ...]
    bands: tuple[str, ...]
    flower_size: float
    threshold: float
    note: str = ""
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    name: str = "unsaved"
    architecture: str = "fast"

    @property
    def label(self) -> str:
        """The name with a digest of the weights, which tells retrained models apart."""
        weights = safetensors.torch.save(self.net.state_dict())
        return f"{self.name} ({hashlib.sha256(weights).hexdigest()[:8]})"

    def save(self, path: PathLike) -> None:
        """Write the model as one safetensors file."""
        stored = (
            "architecture",
            "species",
            "bands",
            "flower_size",
            "threshold",
            "note",
            "provenance",
        )
        about = {"format_version": FORMAT_VERSION} | {name: getattr(self, name) for name in stored}
        with written_whole(model_path(path)) as draft:
            draft.write_bytes(
                safetensors.torch.save(self.net.state_dict(), {_KEY: json.dumps(about)})
            )


def model_path(path: PathLike) -> Path:
    """Return the path of a model file, which must be named as one."""
    if Path(path).suffix.lower() != SUFFIX:
        raise AnthesisError(f"{path} is not named as a model file. End its name with {SUFFIX}.")
    return Path(path).expanduser()


def load_model(source: PathLike | Model | None = None) -> Model:
    """Read a model file; without one, the starter. No pickle is ever loaded."""
    if isinstance(source, Model):
        return source
    path = STARTER if source is None or str(source) == "starter" else existing(source)
    mend = "Give a .safetensors file made by anthesis train; PyTorch's pickles are never loaded."
    with explained(f"{path} is not a model file", mend), safetensors.safe_open(path, "pt") as file:
        if _KEY not in (file.metadata() or {}):
            raise ValueError("it was made by another program")
        about = json.loads(file.metadata()[_KEY])
        if about["format_version"] > FORMAT_VERSION or about["architecture"] not in ARCHITECTURES:
            raise AnthesisError(f"{path} was made by a newer napari-anthesis. Upgrade to use it.")
        species, bands = tuple(map(str, about["species"])), tuple(map(str, about["bands"]))
        if not (0 < len(species) <= _MOST_SPECIES and 0 < len(bands) <= 512):
            raise ValueError(f"it has {len(species)} species and {len(bands)} bands")
        net = FastNet(len(bands), len(species))
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError("some of its weights are not numbers")
        net.load_state_dict(weights)
        return Model(
            net.eval(),
            species,
            bands,
            float(about["flower_size"]),
            float(about["threshold"]),
            str(about["note"]),
            dict(about["provenance"]),
            path.stem,
            about["architecture"],
        )
