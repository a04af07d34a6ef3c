"""The `accurate` detector, for flowers that are told by their texture."""

from __future__ import annotations

import safetensors.torch
import torch
from torch import Tensor, nn

from napari_anthesis.errors import explained
from napari_anthesis.models.centres import CentreNet
from napari_anthesis.models.device import isolate_triton

IMAGENET = "timm/resnet18.a1_in1k"

_MEAN, _SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)
_RENAMED = {
    "conv1.": "fine.1.",
    "bn1.": "fine.2.",
    "layer1.": "fine.5.",
    "layer2.": "middle.",
    "layer3.0.": "coarse.",
}


class _Standardised(nn.Module):
    """Scales 8-bit levels as ImageNet's were."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, values in (("mean", _MEAN), ("spread", _SPREAD)):
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean.to(pixels.dtype)).div_(self.spread.to(pixels.dtype))


class AccurateNet(CentreNet):
    """ResNet-18 as far as the first block of its third stage, on red, green and blue."""

    flower_px, halo, reach = 32, 112, 5

    def __init__(self, bands: int, species: int) -> None:
        isolate_triton()
        from torchvision.models import resnet18

        resnet = resnet18()
        stem = (_Standardised(), resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)
        stages = nn.Sequential(*stem, resnet.layer1), resnet.layer2, resnet.layer3[0]
        super().__init__(stages, (64, 128, 256), species)

    def start_from_imagenet(self) -> None:
        """Load the trunk's weights, which are downloaded once and then cached."""
        from huggingface_hub import hf_hub_download

        problem = f"The start of accurate, {IMAGENET}, could not be fetched from huggingface.co"
        with explained(
            problem, "Go online once for this 47 MB download, or train the fast architecture."
        ):
            weights = safetensors.torch.load_file(hf_hub_download(IMAGENET, "model.safetensors"))
        trunk = {
            ours + name.removeprefix(theirs): tensor
            for name, tensor in weights.items()
            for theirs, ours in _RENAMED.items()
            if name.startswith(theirs)
        }
        self.load_state_dict(self.state_dict() | trunk)
