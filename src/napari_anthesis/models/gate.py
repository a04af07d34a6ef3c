"""Learned fusion in `fast` and `accurate`: how far to trust each species' curve."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from napari_anthesis.phenology.fusion import fused, season_weights

_PACE = 5
"""These few numbers have further to go than the trunk's, at the same learning rate."""
_FIRST_SCALE = 1.5


class SeasonGate(nn.Module):
    """A power and a factor for each curve.

    An embedding of all the curves would learn which species the training flights
    happened to meet on which dates. These follow a curve to dates that they never saw.
    """

    def __init__(self, species: int) -> None:
        super().__init__()
        self.power = nn.Parameter(torch.zeros(species))
        self.factor = nn.Parameter(torch.zeros(species))

    def learned(self) -> tuple[Tensor, Tensor]:
        """Return the strengths and the scales."""
        scales = (_PACE * self.factor + _FIRST_SCALE).sigmoid()
        return (_PACE * self.power).clamp(-4, 2).exp(), scales / scales.max()

    def forward(self, logits: Tensor, flowering: Tensor) -> Tensor:
        """Return log probabilities of the species. Where flowering is NaN, it has no say."""
        weights = season_weights(flowering.nan_to_num().clamp(min=1e-6), *self.learned())
        return (fused(logits.softmax(1), weights, ~flowering.isnan()) + 1e-12).log()  # type: ignore[no-any-return]
