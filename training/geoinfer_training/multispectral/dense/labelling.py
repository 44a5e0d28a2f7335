"""What is known of each training pixel: the set of classes it may be, one bit for each.

Chips have one class but no outline, and Dynamic World's labels have outlines but a coarser legend.
Together they narrow most pixels to one class, and leave the rest honestly open.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from scipy.ndimage import distance_transform_cdt, maximum_filter, uniform_filter

from geoinfer_training.multispectral.dense.legend import BANDS, NAMES
from geoinfer_training.multispectral.dense.spectra import GREEN, brightness, greenness, is_wet

UNKNOWN = -1
WIDE = 8  # pixels from the bank

ANNUAL, FOREST, HERBS, HIGHWAY, INDUSTRY, PASTURE, PERMANENT, HOUSES, RIVER, SEA, OTHER, CLOUD, SHADOW = (
    1 << index for index in range(len(NAMES))
)
FARMLAND = ANNUAL | PERMANENT | PASTURE
BUILT = HIGHWAY | INDUSTRY | HOUSES
WATER = RIVER | SEA
OPEN_LAND = FARMLAND | HERBS | OTHER
DRY_LAND = OPEN_LAND | FOREST | BUILT
GROUND = DRY_LAND | WATER
ANYTHING = GROUND | CLOUD | SHADOW


class Cover(IntEnum):
    """The codes of Dynamic World's labels."""

    UNSURE = 0
    WATER = 1
    TREES = 2
    GRASS = 3
    FLOODED = 4
    CROPS = 5
    SHRUB = 6
    BUILT = 7
    BARE = 8
    SNOW = 9


# For each cover: the classes it stands for, and the chip classes that claim it as their own.
_MEANINGS = {
    Cover.UNSURE: (GROUND, GROUND & ~(HIGHWAY | RIVER)),
    Cover.WATER: (WATER, WATER),
    Cover.TREES: (FOREST, 0),
    Cover.GRASS: (PASTURE, HERBS),
    Cover.FLOODED: (HERBS | WATER, 0),
    Cover.CROPS: (ANNUAL | PERMANENT, ANNUAL | PERMANENT | HERBS),
    Cover.SHRUB: (HERBS, ANNUAL | PERMANENT),
    Cover.BUILT: (BUILT, INDUSTRY | HOUSES),
    Cover.BARE: (OTHER | INDUSTRY | ANNUAL, ANNUAL | PERMANENT | INDUSTRY),
    Cover.SNOW: (OTHER | INDUSTRY | WATER, INDUSTRY),
}


def members(classes: int) -> list[int]:
    """The output channels of a set of classes."""
    return [index for index in range(len(NAMES)) if classes >> index & 1]


def only(labels: np.ndarray, classes: int) -> np.ndarray:
    """Where the labels allow nothing outside `classes`."""
    return (labels & ~classes) == 0


def allowed_classes(cover: np.ndarray, chip_class: int, surface: np.ndarray) -> np.ndarray:
    """One chip's labels, from its cover, its class or UNKNOWN, and its reflectance."""
    own = 0 if chip_class == UNKNOWN else 1 << chip_class
    meanings = [own if own & claimed_by else usual for usual, claimed_by in _MEANINGS.values()]
    labels = np.array(meanings, np.int16)[cover]
    if own & (HERBS | PERMANENT):
        labels[cover == Cover.TREES] |= own
    if len(surface) == len(BANDS):
        _correct_by_spectrum(labels, cover, own, surface)
    elif own == FOREST:
        labels[surface[GREEN] > 1.4 * np.median(surface[GREEN])] |= PASTURE | HERBS
    elif own & DRY_LAND:
        # Only here may woods be allowed: allowed everywhere, they become the answer to everything.
        labels[surface[GREEN] < 0.65 * np.median(surface[GREEN])] |= FOREST
    if own and own != HIGHWAY:
        labels &= ~HIGHWAY
    return labels


def open_wide_rivers(labels: np.ndarray) -> None:
    """Let wide rivers be SeaLake too: the network sees just one of their banks, as on any shore."""
    river = labels == RIVER
    labels[river & maximum_filter(distance_transform_cdt(river) > WIDE, 4 * WIDE)] = WATER


def _correct_by_spectrum(labels: np.ndarray, cover: np.ndarray, own: int, surface: np.ndarray) -> None:
    """Dynamic World calls many meadows trees, and is unsure along edges. Canopies shade themselves."""
    unsure, trees = cover == Cover.UNSURE, cover == Cover.TREES
    light, green, wet = uniform_filter(brightness(surface), 3), greenness(surface), is_wet(surface)
    # Clearings are told from the woods around them. A chip that is all forest may be in fresh leaf.
    canopy = np.percentile(light[trees], 30) if trees.any() else 1.0
    limit = np.clip(1.36 * canopy, 0.78, 1.4 if own == FOREST else 0.98)
    open_ground = own & (FARMLAND | HERBS) or PASTURE | ANNUAL | HERBS | own & HOUSES
    labels[trees & (light < 0.8 * limit) & (green > 0.6)] = FOREST
    labels[trees & (light > 0.92 * limit)] |= open_ground
    labels[trees & (light > limit)] = open_ground
    if own == FOREST:
        labels[unsure & (light > limit)] = open_ground | BUILT
    labels[unsure & (light > 0.95 * limit) & (labels != FOREST)] &= ~FOREST
    if own & FARMLAND:
        # One field need not be like the rest of its chip.
        labels[unsure] |= ANNUAL | PASTURE
    if own == PASTURE:
        labels[(cover == Cover.CROPS) & (green > 0.7)] |= PASTURE
    if own & (INDUSTRY | HOUSES):
        labels[unsure & (green > 0.6)] |= PASTURE
    labels[unsure & (light < 0.87 * limit) & (green > 0.5)] |= FOREST
    labels[unsure & (light < 0.7 * limit) & (green > 0.9) & (own != ANNUAL)] = FOREST
    labels[unsure & (green > 0.5) & ~only(labels, WATER)] &= ~WATER
    if not own & (INDUSTRY | HOUSES):
        labels[wet & (unsure | trees)] = own & WATER or WATER
