"""The dense network's first layer: reflectance to one feature vector for each 4 x 4 px cell."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 4
STEM_WIDTH = 96
TEXTURE_UNITS, VISIBLE_UNITS = 44, 16
VISIBLE_BANDS = 3

# The square root of reflectance lies around CENTRE. The gains are about the inverse of its spread.
CENTRE = 0.35
LEVEL_GAIN, COLOUR_GAIN, TEXTURE_GAIN = 6.0, 25.0, 30.0
# The int8 export gives each unit's weights this many steps on either side of zero.
WEIGHT_STEPS = 64


class Stem(nn.Module):
    """One convolution, whose weights are learnt in two parts: on a cell's mean and on its detail.

    Texture and colour are faint beside haze or a missing band, and would be learnt slowly without
    gains of their own. Some units see only texture and some only the first three bands, the visible
    ones, so that faults in the infrared leave them working.
    """

    sees: Tensor
    gains: Tensor

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.means = nn.Parameter(torch.randn(STEM_WIDTH, bands) / bands**0.5)
        self.details = nn.Parameter(torch.randn(STEM_WIDTH, STRIDE, STRIDE, bands) / (STRIDE * bands**0.5))
        self.bias = nn.Parameter(torch.zeros(STEM_WIDTH))
        sees = torch.ones(STEM_WIDTH, bands)
        sees[:TEXTURE_UNITS] = sees[-VISIBLE_UNITS:, VISIBLE_BANDS:] = 0
        gains, visible = LEVEL_GAIN * torch.eye(bands), min(bands, VISIBLE_BANDS)
        gains[:visible, :visible] += (COLOUR_GAIN - LEVEL_GAIN) * (torch.eye(visible) - 1 / visible)
        self.register_buffer("sees", sees, persistent=False)
        self.register_buffer("gains", gains, persistent=False)
        with torch.no_grad():
            self.details[TEXTURE_UNITS:] *= 0.2
            self.details[: TEXTURE_UNITS // 2, ..., VISIBLE_BANDS:] = 0
            self.details[: TEXTURE_UNITS // 2] *= 2

    def forward(self, reflectance: Tensor) -> Tensor:
        count, bands, height, width = reflectance.shape
        # This is the only work at full resolution, and Sqrt is several times as fast as Log.
        # Abs, not a clamp: slightly negative water must not look like an absent band.
        roots = reflectance.abs()
        # The same root, but torch takes it far faster this way on some processors.
        roots = roots.rsqrt_().reciprocal_() if self.training else roots.sqrt()
        # Four neighbours become channels, free of cost in channels-last memory: ONNX Runtime's fast
        # int8 convolution needs a channel count that four divides.
        packed = roots.permute(0, 2, 3, 1).reshape(count, height, width // STRIDE, STRIDE * bands)
        details = TEXTURE_GAIN * (self.details - self.details.mean((1, 2), keepdim=True))
        taps = details.flatten(1, 2) + self._mean_weights()[:, None] / STRIDE**2
        if not self.training:
            taps = _round_keeping_sums(taps)
        weight, bias = taps.reshape(STEM_WIDTH, STRIDE, 1, -1), self.bias - CENTRE * taps.sum((1, 2))
        return functional.conv2d(
            packed.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), bias, (STRIDE, 1)
        ).relu_()

    @torch.no_grad()
    def for_bands(self, kept: Sequence[int]) -> Stem:
        """A stem for fewer bands, the visible ones among them, that answers as if the rest were absent."""
        stem = Stem(len(kept))
        stem.means.copy_(self.means[:, kept])
        stem.details.copy_(self.details[..., kept])
        stem.bias.copy_(self.bias - CENTRE * (self._mean_weights().sum(1) - stem._mean_weights().sum(1)))
        return stem

    def _mean_weights(self) -> Tensor:
        with torch.autocast(self.means.device.type, enabled=False):
            return (self.means * self.sees) @ self.gains


def _round_keeping_sums(taps: Tensor) -> Tensor:
    """Weights shaped unit,pixel,band on the steps of int8, which can then store them exactly.

    Plain rounding would upset the sum over a cell's pixels, and let brightness drown faint texture.
    """
    step = taps.abs().amax((1, 2), keepdim=True) / WEIGHT_STEPS
    exact = taps / step
    lower = exact.floor()
    raised = (exact - lower).sum(1, keepdim=True).round()
    rank = (lower - exact).argsort(1).argsort(1)
    return step * (lower + (rank < raised))
