"""Sentinel-2 reflectance between the top of the atmosphere (L1C) and the ground (L2A)."""

from collections.abc import Sequence

import numpy as np

# L2A = gain x L1C + shift: the median fit over five pairs of scenes.
_TO_GROUND = {
    "B02": (1.57, -0.1194),
    "B03": (1.45, -0.0741),
    "B04": (1.28, -0.0472),
    "B05": (1.34, -0.0488),
    "B06": (1.24, -0.0455),
    "B07": (1.16, -0.0386),
    "B08": (1.21, -0.0330),
    "B8A": (1.10, -0.0276),
    "B11": (1.11, -0.0053),
    "B12": (1.20, -0.0026),
}


def ground_fit(bands: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the shift of each band, shaped C,1,1. Other bands stay as they are."""
    gain, shift = np.array([_TO_GROUND.get(band, (1, 0)) for band in bands], np.float32).T[:, :, None, None]
    return gain, shift
