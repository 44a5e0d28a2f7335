"""Random changes to training chips that leave their class as it is."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from geoinfer_training.multispectral.atmosphere import ground_fit
from geoinfer_training.multispectral.window.settings import AugmentationSettings

_NOISE = 0.002
_DARKEST_GROUND = 0.02


def augment(
    chips: np.ndarray,
    bands: Sequence[str],
    settings: AugmentationSettings,
    rng: np.random.Generator,
    strength: float = 1.0,
) -> np.ndarray:
    """N,C,H,W chips, turned, shifted and relit, in float32. Absent bands stay absent."""
    moved = _move(chips.astype(np.float32), settings.shift, rng)
    if not (settings.atmosphere or settings.jitter):
        return moved
    gain, shift = _atmosphere(moved, bands, strength * settings.atmosphere, rng)
    count, channels = moved.shape[:2]
    jitter = strength * settings.jitter
    # Sun and season change all bands together; sensors and processors change each a little.
    light = np.exp(
        jitter * (rng.normal(size=(count, 1, 1, 1)) + rng.normal(size=(count, channels, 1, 1)) / 3)
    )
    relit = moved * (gain * light).astype(np.float32) + (shift * light).astype(np.float32)
    if jitter:
        noise = rng.uniform(0, _NOISE, (count, 1, 1, 1)).astype(np.float32)
        relit += noise * rng.standard_normal(moved.shape, np.float32)
    return relit * (moved != 0)


def _move(chips: np.ndarray, reach: int, rng: np.random.Generator) -> np.ndarray:
    """One of the eight turns and flips of each chip, shifted by up to `reach` pixels."""
    side = chips.shape[-1]
    padded = np.pad(chips, ((0, 0), (0, 0), (reach, reach), (reach, reach)), mode="symmetric")
    for index, chip in enumerate(padded):
        top, left = rng.integers(0, 2 * reach, 2, endpoint=True)
        turned = np.rot90(chip[:, top : top + side, left : left + side], int(rng.integers(4)), axes=(1, 2))
        chips[index] = turned[:, ::-1] if rng.random() < 0.5 else turned
    return chips


def _atmosphere(
    chips: np.ndarray, bands: Sequence[str], share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A gain and a shift that take `share` of the L1C chips towards L2A, or a little into thicker haze."""
    count = len(chips)
    amount = np.minimum(rng.uniform(-0.25, 1.5, count), rng.uniform(0.8, 1.1, count)) * (
        rng.random(count) < share
    )
    full_gain, full_shift = ground_fit(bands)
    gain, shift = 1 + (full_gain - 1) * amount[:, None, None, None], full_shift * amount[:, None, None, None]
    # A chip under clear air holds less haze than the typical fit would take away.
    floor = rng.uniform(0, _DARKEST_GROUND, (count, 1, 1, 1))
    spare = np.maximum(gain * chips.min(axis=(2, 3), keepdims=True) - floor, 0)
    return gain, np.maximum(shift, -spare)
