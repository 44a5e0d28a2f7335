"""Resampling along one axis, with weights that depend only on a pixel's place in the scene."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Axis:
    """`length` scene pixels, of which `step` make one pixel of the model."""

    length: int
    step: float

    @property
    def model_length(self) -> int:
        return max(1, round(self.length / self.step))

    def taps(self, start: int, stop: int) -> Taps:
        """Model pixels start..stop as area averages when shrinking, and linear blends when enlarging."""
        width = max(self.step, 1.0)
        near_edges = (np.arange(start, stop) + 0.5) * self.step - width / 2
        sources = np.floor(near_edges) + np.arange(math.ceil(width) + 1)[:, None]
        overlaps = np.minimum(sources + 1, near_edges + width) - np.maximum(sources, near_edges)
        weights = (overlaps.clip(min=0) / width).astype(np.float32)
        return Taps(sources.clip(0, self.length - 1).astype(np.intp), weights)


@dataclass(frozen=True)
class Taps:
    sources: np.ndarray  # taps x output pixels
    weights: np.ndarray

    @property
    def span(self) -> tuple[int, int]:
        return int(self.sources.min()), int(self.sources.max()) + 1

    def apply(self, array: np.ndarray, origin: int, axis: int) -> np.ndarray:
        """Resample a 2-D `array` whose first index along `axis` is scene pixel `origin`."""
        terms = (
            array.take(sources - origin, axis) * np.expand_dims(weights, 1 - axis)
            for sources, weights in zip(self.sources, self.weights, strict=True)
            if weights.any()
        )
        total = next(terms)
        for term in terms:
            total += term
        return total
