"""What lies between the sun, the ground and the satellite."""

from __future__ import annotations

import numpy as np

from geoinfer_training.multispectral.dense import labelling as classes
from geoinfer_training.multispectral.dense import spectra
from geoinfer_training.multispectral.dense.chip import Chip
from geoinfer_training.multispectral.dense.labelling import only
from geoinfer_training.multispectral.dense.textures import BILLOWY, SMOOTH, blend, pattern, tint

# Reflectance that a veil adds. Under less the ground is mapped, over more it is cloud, and between
# the two either answer will do.
THIN, THICK = 0.07, 0.14


def add_shadow(chip: Chip, rng: np.random.Generator, beside_cloud: bool) -> None:
    """Ground in shadow keeps its class unless the cloud is in sight: hills must not become nodata."""
    depth = ((pattern(rng, SMOOTH) + rng.uniform(-0.8, 2)) * rng.uniform(1, 5)).clip(0, 1)
    depth *= min(1.0, rng.uniform(0.4, 1.3))
    chip.values *= 1 - depth * (1 - spectra.SKYLIGHT * tint(rng, 0.25, 0.1))[: len(chip.values)]
    if beside_cloud:
        chip.relabel((depth > 0.75) & only(chip.labels, classes.DRY_LAND), classes.SHADOW)


def add_cloud(chip: Chip, rng: np.random.Generator) -> None:
    """Puffs with edges from crisp to wispy, or a sheet that the ground may show through."""
    billows = pattern(rng, rng.choice((BILLOWY, SMOOTH)))
    if rng.random() < 0.4:
        thickness = rng.uniform(0.2, 2.5) * np.exp(rng.uniform(0.05, 0.4) * billows)
    else:
        thickness = (billows + rng.uniform(-1.2, 1)).clip(min=0) * float(np.exp(rng.uniform(-1.2, 1.3)))
    opacity = 1 - np.exp(-thickness)
    top = rng.uniform(0.35, 1.0) * np.exp(
        rng.uniform(0.01, 0.15) * pattern(rng, rng.choice((BILLOWY, SMOOTH)))
    )
    colour = blend(rng, (spectra.WATER_CLOUD, spectra.WATER_CLOUD, spectra.ICE_CLOUD), 0.03)
    # The bands are taken a moment apart, so a cloud's edge has coloured fringes.
    fringed = np.repeat(opacity[None], len(chip.values), axis=0)
    if rng.random() < 0.5:
        fringed[spectra.BLUE, 1:], fringed[spectra.RED, :-1] = opacity[:-1], opacity[1:]
    chip.cover_with(colour * top, fringed)
    veil = opacity * top
    chip.labels[veil > THIN] |= classes.CLOUD
    chip.relabel(veil > THICK, classes.CLOUD)


def relight(values: np.ndarray, rng: np.random.Generator) -> None:
    """L2A also evens out the light on slopes, and restores contrast that the air had blurred."""
    values += rng.uniform(-0.25, 0.3) * (values - values.mean(axis=(1, 2), keepdims=True))
    values *= np.exp(rng.uniform(0, 0.12) * pattern(rng, BILLOWY))


def through_atmosphere(surface: np.ndarray, rng: np.random.Generator, corrected: bool) -> np.ndarray:
    """As L2A, a little over- or under-corrected, or as L1C. Either may be hazy."""
    depth = rng.normal(0.02, 0.06) if corrected else rng.uniform(0.7, 1.25)
    transmitted = 1 / (1 + depth * (spectra.ATMOSPHERE_GAIN - 1) * rng.uniform(0.4, 1.3))
    path = depth * spectra.ATMOSPHERE_PATH / spectra.ATMOSPHERE_GAIN * tint(rng, 0.04, 0.05)
    # In the infrared most stray light comes from the surroundings, which may be dark.
    path *= (spectra.WAVELENGTHS / 0.49) ** -rng.uniform(-0.2, 1.5)
    transmitted *= 1 - spectra.VAPOUR * depth * rng.uniform(-0.7, 1.2)
    if rng.random() < 0.35:
        haze = min(rng.exponential(0.022), THIN) * (spectra.WAVELENGTHS / 0.49) ** -rng.uniform(0.2, 1.8)
        transmitted, path = transmitted * (1 - 3 * haze), path + haze
    transmitted *= tint(rng, 0.08, 0.03) * (1 + 0.015 * rng.standard_normal(transmitted.shape, np.float32))
    return surface * transmitted[: len(surface)] + path[: len(surface)]
