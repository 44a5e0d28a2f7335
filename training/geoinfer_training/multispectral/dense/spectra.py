"""Typical surface reflectance in the model's ten bands, and indices of it. Arrays are C,H,W."""

from __future__ import annotations

import numpy as np

from geoinfer_training.multispectral.atmosphere import ground_fit
from geoinfer_training.multispectral.dense.legend import BANDS

BLUE, GREEN, RED, RED_EDGE, NIR, SWIR = 0, 1, 2, 3, 6, 8


def spectrum(*values: float) -> np.ndarray:
    return np.array(values, np.float32)[:, None, None]


ATMOSPHERE_GAIN, _SHIFT = ground_fit(BANDS)
ATMOSPHERE_PATH = -_SHIFT
WAVELENGTHS = spectrum(0.49, 0.56, 0.665, 0.705, 0.74, 0.783, 0.842, 0.865, 1.61, 2.19)

# The rest are rough shapes, not measurements. Training blends and perturbs them.
VAPOUR = spectrum(0, 0.005, 0.01, 0.04, 0.04, 0.01, 0.07, 0, 0, 0.05)  # absorption beyond the usual
WITHERED = spectrum(0.045, 0.062, 0.085, 0.118, 0.16, 0.18, 0.205, 0.22, 0.265, 0.165)
REEDS = spectrum(0.035, 0.06, 0.05, 0.1, 0.2, 0.23, 0.25, 0.26, 0.17, 0.09)
WATERS = (
    spectrum(0.07, 0.12, 0.17, 0.18, 0.13, 0.135, 0.11, 0.085, 0.008, 0.005),  # mud
    spectrum(0.05, 0.085, 0.08, 0.07, 0.025, 0.025, 0.018, 0.012, 0.001, 0.001),  # silt
    spectrum(0.12, 0.16, 0.06, 0.04, 0.012, 0.012, 0.008, 0.006, 0.001, 0.001),  # lagoon, glacial milk
    spectrum(0.015, 0.055, 0.03, 0.07, 0.045, 0.045, 0.035, 0.025, 0.002, 0.001),  # algae
    spectrum(0.045, 0.045, 0.045, 0.045, 0.045, 0.045, 0.043, 0.043, 0.04, 0.036),  # glint
)
FOAM = spectrum(1.0, 1.0, 1.0, 0.97, 0.92, 0.92, 0.88, 0.85, 0.35, 0.22)
SANDS = (
    spectrum(0.28, 0.34, 0.39, 0.42, 0.43, 0.45, 0.45, 0.46, 0.54, 0.50),  # pale beach
    spectrum(0.17, 0.22, 0.26, 0.28, 0.29, 0.30, 0.30, 0.31, 0.36, 0.31),  # damp beach
    spectrum(0.15, 0.26, 0.42, 0.46, 0.48, 0.50, 0.50, 0.51, 0.66, 0.61),  # dunes
)
ROCKS = (
    *SANDS,
    spectrum(0.07, 0.12, 0.25, 0.28, 0.30, 0.32, 0.31, 0.32, 0.44, 0.38),  # red desert
    spectrum(0.12, 0.17, 0.24, 0.26, 0.27, 0.28, 0.275, 0.28, 0.35, 0.31),  # gravel plain
    spectrum(0.13, 0.16, 0.18, 0.19, 0.195, 0.20, 0.20, 0.20, 0.24, 0.21),  # grey rock
    spectrum(0.06, 0.075, 0.09, 0.097, 0.10, 0.103, 0.10, 0.102, 0.12, 0.11),  # dark rock
)
SNOWS = (
    spectrum(0.92, 0.92, 0.91, 0.91, 0.89, 0.86, 0.83, 0.80, 0.11, 0.11),  # fresh
    spectrum(0.70, 0.71, 0.70, 0.69, 0.66, 0.63, 0.59, 0.56, 0.03, 0.03),  # old
    spectrum(0.48, 0.48, 0.44, 0.42, 0.38, 0.35, 0.31, 0.28, 0.012, 0.012),  # ice
)
WATER_CLOUD = spectrum(1.0, 0.95, 0.97, 0.98, 1.02, 1.05, 1.01, 1.07, 0.85, 0.68)
ICE_CLOUD = spectrum(1.0, 0.95, 0.96, 0.98, 0.99, 1.0, 0.96, 0.99, 0.33, 0.32)
# The share of the light that still reaches ground in shadow.
SKYLIGHT = spectrum(0.36, 0.28, 0.25, 0.24, 0.24, 0.24, 0.23, 0.23, 0.14, 0.13)


def to_surface(top_of_atmosphere: np.ndarray) -> np.ndarray:
    """L1C as L2A would show it. Under clearer air than usual, the darkest pixel limits the correction."""
    count = len(top_of_atmosphere)
    scaled = top_of_atmosphere * ATMOSPHERE_GAIN[:count]
    return scaled - np.minimum(ATMOSPHERE_PATH[:count], scaled.min(axis=(1, 2), keepdims=True) * 0.93)


def to_top_of_atmosphere(surface: np.ndarray) -> np.ndarray:
    count = surface.shape[-3]
    return (surface + ATMOSPHERE_PATH[:count]) / ATMOSPHERE_GAIN[:count]


def brightness(surface: np.ndarray) -> np.ndarray:
    """In the bands that tell woods from grass: about 0.7 for woods, 1.2 for grass."""
    return (surface[GREEN] / 0.058 + surface[RED_EDGE] / 0.1 + surface[SWIR] / 0.185) / 3


def greenness(surface: np.ndarray) -> np.ndarray:
    """0 for bare ground and water to 1 for closed green cover, from NDVI."""
    ndvi = (surface[NIR] - surface[RED]) / (surface[NIR] + surface[RED] + 0.01)
    return ((ndvi - 0.25) * 2).clip(0, 1)


def is_wet(surface: np.ndarray) -> np.ndarray:
    return (surface[NIR] < np.minimum(0.07, surface[GREEN] + 0.015)) & (surface[SWIR] < 0.05)
