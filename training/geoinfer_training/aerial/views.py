"""The three views of each date: registered, masked, and masked then augmented (Table 1)."""

from __future__ import annotations

from typing import Literal, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from geoinfer_training.aerial.augmentation import AugmentationSettings, draw_placement, place, rephotograph
from geoinfer_training.aerial.pairs import Pair
from geoinfer_training.recipe import Settings


class ViewSettings(Settings):
    """The [views] table of a recipe. The last four settings give the rows of the paper's Table 7."""

    window: int = Field(default=128, ge=32, le=1024, multiple_of=32)
    mask_count: int = Field(default=4, ge=1)
    mask_size: int = Field(default=16, ge=1)
    masking: Literal["asymmetric", "identical", "random", "none"] = "asymmetric"
    fill: Literal["zero", "blur"] = "zero"
    temporal: bool = True
    augment: bool = True


class View(NamedTuple):
    """`mask` is H,W uint8, and 1 where the picture is hidden."""

    picture: np.ndarray
    mask: np.ndarray


def draw_views(
    pair: Pair, settings: ViewSettings, augmentation: AugmentationSettings, rng: np.random.Generator
) -> list[list[View]]:
    """Pos1, Pos2 and Pos3 of each date, from one crop that holds at least one inlier."""
    window = settings.window
    anchor = rng.choice(pair.inliers).astype(int)
    corner = (anchor - rng.integers(window, size=2)).clip(0, len(pair.earlier) - window)
    crop = np.s_[corner[1] : corner[1] + window, corner[0] : corner[0] + window]
    inliers = pair.inliers - corner
    inliers = inliers[((inliers >= 0) & (inliers < window)).all(axis=1)]
    dates = (pair.earlier, pair.later) if settings.temporal else (pair.earlier, pair.earlier)
    views = []
    for date, mask in zip(dates, _draw_masks(inliers, settings, rng), strict=True):
        plain = View(date[crop], np.zeros_like(mask))
        fill = 0 if settings.fill == "zero" else cv2.blur(plain.picture, (settings.mask_size,) * 2)
        masked = augmented = View(np.where(mask[..., None], fill, plain.picture), mask)
        if settings.augment:
            placement = draw_placement(window, window, augmentation, rng)
            picture, moved_mask = (place(layer, placement, window) for layer in masked)
            augmented = View(rephotograph(picture, augmentation, rng), moved_mask)
        views.append([plain, masked, augmented])
    # Either date may take the place of the paper's first.
    return views[:: rng.choice((-1, 1))]


def _draw_masks(inliers: np.ndarray, settings: ViewSettings, rng: np.random.Generator) -> np.ndarray:
    """A mask for each date. The dates take turns, and no square overlaps one of the other date."""
    window, size = settings.window, settings.mask_size
    masks = np.zeros((2, window, window), np.uint8)
    if settings.masking == "none":
        return masks
    centres = rng.uniform(0, window, inliers.shape) if settings.masking == "random" else inliers
    placed = 0
    for left, top in rng.permutation(centres).astype(int) - size // 2:
        square, date = np.s_[max(top, 0) : top + size, max(left, 0) : left + size], placed % 2
        if placed < 2 * settings.mask_count and not masks[1 - date][square].any():
            masks[date][square] = 1
            placed += 1
    return masks[[0, 0]] if settings.masking == "identical" else masks
