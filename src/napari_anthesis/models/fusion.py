"""The layers through which the date reaches a network."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor

_EMBEDDING = 64


class FusedPredictor(FastRCNNPredictor):  # type: ignore[misc]
    """The phenology paper's head: each species' flowering joins the classifier's features.

    The box regressor sees the image alone.
    """

    def __init__(self, hidden: int, species: int, fusion: str) -> None:
        super().__init__(hidden, species + 1)
        self.fusion = fusion
        joined = {"concat": species, "embed-concat": hidden}.get(fusion, 0)
        self.cls_score = nn.Linear(hidden + joined, species + 1)
        self.embed = nn.Sequential()
        if fusion != "concat":
            self.embed += nn.Sequential(
                nn.Linear(species, _EMBEDDING), nn.ReLU(), nn.Linear(_EMBEDDING, hidden)
            )

    def forward(self, features: Tensor, flowering: Tensor) -> tuple[Tensor, Tensor]:
        """Return each region's logits and offsets. A species without a curve is always 0."""
        season = self.embed(flowering.nan_to_num())
        if self.fusion == "multiply":
            joined = features * (1 + season)
        elif self.fusion == "add":
            joined = features + season
        else:
            joined = torch.cat([features, season], 1)
        return self.cls_score(joined), self.bbox_pred(features)
