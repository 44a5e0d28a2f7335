"""The dual-attention module (section 3.3 of the paper)."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import nn

REDUCTION = 16


class Attention(NamedTuple):
    """Weights from 0 to 1: `spatial` is N,1,H,W and `channel` is N,C,1,1."""

    spatial: torch.Tensor
    channel: torch.Tensor


class DualAttention(nn.Module):
    """It starts as the identity, so that it can be set into a network that is already trained."""

    def __init__(self, channels: int, gated: bool) -> None:
        super().__init__()
        hidden = channels // REDUCTION
        self.spatial = _bottleneck(channels, hidden, 1, kernel=3)
        self.channel = _bottleneck(channels, hidden, channels)
        self.gate = _bottleneck(2 * channels, hidden, channels) if gated else None

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, Attention]:
        average, peak = _average(features), features.amax(dim=(2, 3), keepdim=True)
        spatial = self.spatial(features).sigmoid()
        channel = (self.channel(average) + self.channel(peak)).sigmoid()  # equation 15
        by_place = features * spatial
        if self.gate is None:
            return by_place + features * channel, Attention(spatial, channel)
        gate = self.gate(torch.cat([_average(by_place), average * channel], dim=1)).sigmoid()  # 17 and 18
        # Equation 19, doubled: every weight starts at a half.
        return by_place * (2 * gate) + features * (2 * (1 - gate) * channel), Attention(spatial, channel)


def _average(features: torch.Tensor) -> torch.Tensor:
    return features.mean(dim=(2, 3), keepdim=True)


def _bottleneck(inputs: int, hidden: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    last = nn.Conv2d(hidden, outputs, kernel, padding=kernel // 2)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(nn.Conv2d(inputs, hidden, 1), nn.ReLU(), last)
