"""The degraded view that training pairs with each clean chip."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np

from geoinfer.quality.corruptions import FAMILIES, SEVERITIES, TARGETS, draw_corruption, target_channels

TrainingCorruption = Literal["kdrop", "drift", "mask", "mixed", "all"]

# (family, severity, target). The first four are the choices of the paper's section 5.8.
_SINGLE = {
    "kdrop": ("kdrop", 1, "nir+swir"),
    "drift": ("drift", 2, "non_rgb"),
    "mask": ("mask", 2, "non_rgb"),
}
CHOICES = {name: [choice] for name, choice in _SINGLE.items()} | {
    "mixed": list(_SINGLE.values()),
    "all": list(product(FAMILIES, SEVERITIES, TARGETS)),
}


def degrade(
    chips: np.ndarray, bands: Sequence[str], corruption: TrainingCorruption, rng: np.random.Generator
) -> np.ndarray:
    """N,C,H,W reflectance, each chip under its own draw from one of the corruption's choices."""
    choices = CHOICES[corruption]
    degraded = np.empty_like(chips)
    for index, choice in enumerate(rng.integers(len(choices), size=len(chips))):
        family, severity, target = choices[choice]
        degraded[index] = draw_corruption(family, severity, target_channels(target, bands), rng).apply(
            chips[index]
        )
    return degraded
