"""The optimiser's loop, with a schedule set by the clock or by steps."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Generator, Iterator

import torch

from napari_anthesis.models.centres import CentreNet
from napari_anthesis.models.device import Device, isolate_triton
from napari_anthesis.training.crops import Crops
from napari_anthesis.training.loss import detection_loss

_WARM_UP = 0.03


def by_clock(seconds: float) -> Iterator[float]:
    """Step until the time is up, and at least once."""
    start = time.monotonic()
    yield 0.0
    shares = ((time.monotonic() - start) / seconds for _ in itertools.count())
    yield from itertools.takewhile(lambda share: share < 1, shares)


def by_steps(steps: int) -> Iterator[float]:
    """Step a fixed number of times, so that a seed gives the same model."""
    return (step / steps for step in range(steps))


def fit(
    net: CentreNet,
    crops: Crops,
    schedule: Iterator[float],
    device: Device,
    *,
    batch: int,
    rate: float,
) -> Generator[tuple[float, float], None, None]:
    """Train a network in place, yielding after each step the share done and the loss."""
    isolate_triton()
    net.to(device.place).to(memory_format=torch.channels_last).train()
    weights = [p for p in net.parameters() if p.ndim > 1]
    others = [p for p in net.parameters() if p.ndim <= 1]
    groups = [{"params": weights, "weight_decay": 0.05}, {"params": others, "weight_decay": 0.0}]
    optimiser = torch.optim.AdamW(groups, fused=True)
    try:
        for share in schedule:
            pace = min(1, 0.05 + share / _WARM_UP) * (1 + math.cos(math.pi * share)) / 2
            for group in optimiser.param_groups:
                group["lr"] = rate * pace
            pixels, labels = crops.batch(batch)
            with device.mixed():
                features = net(pixels.to(device.place))
            loss = detection_loss(net, features.float(), labels)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(net.parameters(), 5.0, foreach=True)
            optimiser.step()
            yield share, loss.item()
    finally:
        net.cpu().to(memory_format=torch.contiguous_format).eval()
