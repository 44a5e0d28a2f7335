"""Changes to the ground of a chip: what the training data has too little of.

EuroSAT is Europe in the growing season. Users also bring winter, drought, deserts, snow and mud.
"""

from __future__ import annotations

import numpy as np
from scipy.ndimage import gaussian_filter

from geoinfer_training.multispectral.dense import labelling as classes
from geoinfer_training.multispectral.dense import spectra
from geoinfer_training.multispectral.dense.chip import Chip
from geoinfer_training.multispectral.dense.labelling import only
from geoinfer_training.multispectral.dense.textures import (
    BILLOWY,
    GRAINY,
    ROUGH,
    SMOOTH,
    blend,
    distance_to_line,
    edge,
    patch,
    pattern,
    tint,
)

Generator = np.random.Generator


def paste(chip: Chip, other: Chip, rng: Generator) -> None:
    """EuroSAT's chips avoid boundaries between classes, which maps are full of."""
    opacity = patch(rng)
    chip.cover_with(other.values, opacity)
    chip.relabel(opacity > 0.5, other.labels)


def wither(chip: Chip, rng: Generator) -> None:
    """Leaves fall and grass dries, in some patches more than others. Woods stay the darker."""
    extent = (rng.uniform(0.1, 1) + rng.uniform(0, 0.4) * pattern(rng, BILLOWY)).clip(0, 1)
    withered = spectra.WITHERED * tint(rng, 0.1, 0.08) * spectra.brightness(chip.values)
    chip.cover_with(withered, extent * spectra.greenness(chip.values))


def recolour(chip: Chip, rng: Generator) -> None:
    """Other soils, wet or dry, under other plants."""
    soil, plants = tint(rng, 0.2, 0.1) * 0.92, tint(rng, 0.05, 0.08)
    chip.values *= soil + spectra.greenness(chip.values) * (plants - soil)


def lower_sun(chip: Chip, rng: Generator) -> None:
    """Woods and houses cast long shadows, which are dark ribbons but no rivers."""
    tall = only(chip.labels, classes.FOREST | classes.BUILT) * (1 + 0.25 * pattern(rng, ROUGH))
    shaded = (np.roll(tall, rng.integers(-3, 4, 2), axis=(0, 1)) - tall).clip(0, 1)
    chip.values *= rng.uniform(0.75, 1) * (1 - shaded * (1 - spectra.SKYLIGHT))


def add_hills(chip: Chip, terrain: Chip, rng: Generator) -> None:
    chip.values *= np.minimum(_relief(terrain, rng), 1.4) ** (1.2 - spectra.SKYLIGHT)


def stir_water(chip: Chip, rng: Generator) -> None:
    """Sediment, algae, glint and whitecaps."""
    water = only(chip.labels, classes.WATER)
    if not water.any():
        return
    # Pixels on the bank are only partly water.
    share = water * (1.2 - 5 * chip.values[-1]).clip(0, 1)
    plume = (rng.uniform(0.1, 1.2) * (1 + rng.uniform(0, 0.3) * pattern(rng, BILLOWY))).clip(min=0)
    chip.brighten(blend(rng, spectra.WATERS, 0.15), share * plume)
    if rng.random() < 0.4:
        waves = pattern(rng, GRAINY)
        waves = waves + rng.random() * np.roll(waves, 1, axis=rng.integers(2))
        chip.brighten(spectra.FOAM, share * rng.uniform(0.0005, 0.005) * (waves + 2))
    if rng.random() < 0.3:
        crests = (pattern(rng, rng.choice((GRAINY, ROUGH))) - rng.uniform(1, 2.8)).clip(0, 1)
        chip.brighten(spectra.FOAM, share * crests * rng.uniform(0.15, 0.6) ** 2)


def flood(chip: Chip, water: Chip, rng: Generator) -> None:
    """Marsh and tidal flats: dark plants or mud, mixed with water at every scale."""
    wetness = (rng.uniform(0.1, 0.7) + rng.uniform(0.05, 0.3) * pattern(rng, ROUGH)).clip(0, 1)
    creeks = edge(rng.uniform(0, 2) - 12 * np.abs(pattern(rng, BILLOWY)))
    wetness = np.maximum(wetness, creeks)
    reeds = blend(rng, (spectra.WITHERED, spectra.REEDS), 0.2) * rng.uniform(0.4, 0.9)
    opacity = _extent(rng)
    chip.cover_with(reeds + wetness * (water.values - reeds), opacity)
    labels = np.where(wetness < 0.75, classes.HERBS, 0) | np.where(wetness > 0.45, classes.WATER, 0)
    chip.relabel(opacity > 0.5, labels)


def drown(chip: Chip, water: Chip, rng: Generator) -> None:
    """Marsh with the texture of real ground, so that dark, busy ground is not taken for a town."""
    wither(chip, rng)
    level = rng.uniform(0.045, 0.12) / max(float(chip.values[spectra.SWIR].mean()), 0.12)
    dryness = (level * np.exp(rng.uniform(0, 0.3) * pattern(rng, BILLOWY))).clip(0, 1)
    creeks = edge(rng.uniform(1, 6) - np.abs(distance_to_line(rng, rng.uniform(4, 14))))
    land = ~only(chip.labels, classes.WATER)
    chip.cover_with(water.values, np.maximum(1 - dryness, creeks))
    chip.labels[land & ~only(chip.labels, classes.FOREST)] = 0
    swamped = np.where(chip.values[spectra.SWIR] < 0.07, classes.WATER, 0)
    chip.relabel(land, chip.labels | classes.HERBS | swamped)
    chip.relabel(creeks > 0.5, classes.WATER)


def add_stream(chip: Chip, water: Chip, rng: Generator) -> None:
    opacity = edge(rng.uniform(1.5, 8) - np.abs(distance_to_line(rng, rng.uniform(2, 10))))
    chip.cover_with(water.values, opacity)
    chip.relabel(opacity > 0.5, classes.RIVER)


def add_shore(chip: Chip, water: Chip, rng: Generator) -> None:
    """Open water, often behind a beach with surf."""
    seaward = distance_to_line(rng, rng.uniform(0, 6))
    if rng.random() < 0.65:
        sand = edge((seaward + rng.uniform(3, 25) + rng.uniform(0, 4) * pattern(rng, ROUGH)) / 2)
        damp = 1 - rng.uniform(0, 0.4) * edge((seaward + 3) / 3)
        grain = np.exp(rng.uniform(0.02, 0.25) * pattern(rng, ROUGH))
        chip.cover_with(blend(rng, spectra.SANDS, 0.18) * (damp * grain), sand)
        chip.relabel(sand > 0.5, classes.OTHER)
        if rng.random() < 0.6:
            surf = (1 - seaward / rng.uniform(3, 14) + 0.5 * pattern(rng, ROUGH)).clip(0, 1)
            water.brighten(spectra.FOAM, surf * (seaward < 16) * rng.uniform(0.05, 0.45))
    chip.cover_with(water.values, edge(seaward))
    chip.relabel(seaward > 0, classes.SEA)


def add_barren(chip: Chip, terrain: Chip, rng: Generator) -> None:
    """Sand or rock, over all of the chip or a part."""
    first = blend(rng, spectra.ROCKS, 0.15)
    second = first + rng.uniform(0, 0.5) * (blend(rng, spectra.ROCKS, 0.15) - first)
    strata = (0.5 + 0.4 * pattern(rng, rng.choice((ROUGH, BILLOWY)))).clip(0, 1)
    opacity = _extent(rng)
    chip.cover_with((first + strata * (second - first)) * _relief(terrain, rng), opacity)
    chip.relabel(opacity > 0.5, classes.OTHER)


def add_snowfield(chip: Chip, terrain: Chip, rng: Generator) -> None:
    opacity = _extent(rng)
    # Shaded snow is lit by the blue sky.
    lit = np.minimum(_relief(terrain, rng), 1.35) ** (1.2 - spectra.SKYLIGHT)
    chip.cover_with(blend(rng, spectra.SNOWS, 0.15) * lit, opacity)
    chip.relabel(opacity > 0.5, classes.OTHER)


def add_snowfall(chip: Chip, rng: Generator) -> None:
    """Snow hides open land, and shows between trees and houses."""
    woods, built = only(chip.labels, classes.FOREST), only(chip.labels, classes.BUILT)
    land = ~only(chip.labels, classes.WATER)
    light = spectra.brightness(chip.values)
    gaps = (light / light.mean()).clip(0, 2)
    depth = np.where(
        woods,
        rng.uniform(0.03, 0.35) * gaps**2 * np.exp(0.4 * pattern(rng, ROUGH)),
        rng.uniform(0.6, 1) * (0.8 + 0.2 * gaps),
    )
    depth = gaussian_filter(
        np.where(built, 0.1 + 0.6 * spectra.greenness(chip.values), depth), rng.uniform(0.5, 1.5)
    )
    chip.values[spectra.RED_EDGE + 1 :] *= rng.uniform(0.5, 0.9)
    chip.cover_with(blend(rng, spectra.SNOWS[:2], 0.15), (depth * land).clip(0, 1))
    chip.labels[land & (depth > 0.25)] |= classes.OTHER
    chip.relabel(land & ~woods & ~built, classes.OTHER)


def _extent(rng: Generator) -> np.ndarray:
    """Opacity of a cover over all of a chip, or over patches with edges from soft to sharp."""
    sharpness, billows = rng.uniform(1, 8), pattern(rng, BILLOWY)
    return edge(sharpness * (billows + (9 if rng.random() < 0.6 else rng.uniform(-0.5, 1))))


def _relief(terrain: Chip, rng: Generator) -> np.ndarray:
    """Light and shade around 1: real hills, made-up hills or dunes, from flat to rugged."""
    choice = rng.random()
    if choice < 0.55:
        shade = np.log(terrain.values[spectra.RED].clip(min=0) + 0.02)
        shade = (shade - shade.mean()) / (shade.std() + 0.01)
    elif choice < 0.8:
        slopes = np.gradient(np.abs(pattern(rng, rng.choice((BILLOWY, SMOOTH)))), axis=rng.integers(2))
        shade = slopes / slopes.std()
    else:
        phase = distance_to_line(rng, rng.uniform(2, 8)) * rng.uniform(0.15, 1.2)
        shade = np.sin(phase) + 0.5 * np.sin(2 * phase) + 0.4 * pattern(rng, ROUGH)
    return np.exp(shade.clip(-3, 2) * float(np.exp(rng.uniform(np.log(0.015), np.log(0.4)))))
