"""How a scene was viewed, resampled and delivered."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from geoinfer_training.multispectral.dense.chip import SIZE, Chip
from geoinfer_training.multispectral.dense.legend import BANDS, VISIBLE
from geoinfer_training.multispectral.dense.textures import noise

COARSE = [BANDS.index(band) for band in ("B05", "B06", "B07", "B8A", "B11", "B12")]
USUAL_EXTRAS = ((), (), (), ("B08",), ("B08",), ("B08", "B11", "B12"), ("B8A", "B11", "B12"))


def turn(array: np.ndarray, symmetry: int) -> np.ndarray:
    """One of the eight symmetries of a square, on the last two axes."""
    array = array.swapaxes(-1, -2) if symmetry & 4 else array
    return array[..., :: -1 if symmetry & 2 else 1, :: -1 if symmetry & 1 else 1]


def warp(chip: Chip, rng: np.random.Generator) -> None:
    """Any bearing, and fields or houses of other sizes."""
    angle, zoom = rng.uniform(0, 2 * np.pi), np.exp(rng.uniform(-0.45, 0.2))
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    matrix = torch.tensor([[[cos, sin, rng.normal(0, 0.1)], [-sin, cos, rng.normal(0, 0.1)]]]).float()
    grid = functional.affine_grid(matrix, [1, 1, SIZE, SIZE], align_corners=False)

    def sample(array: np.ndarray, mode: str) -> np.ndarray:
        source = torch.from_numpy(array)[None].float()
        return functional.grid_sample(source, grid, mode, "reflection", align_corners=False)[0].numpy()

    chip.values = sample(chip.values, "bilinear")
    chip.labels = sample(chip.labels[None], "nearest")[0].astype(np.int16)


def coarsen(values: np.ndarray) -> None:
    """The 20 m bands as nearest-neighbour resampling leaves them. The chips have them smooth."""
    pairs = values[COARSE, ::2] + values[COARSE, 1::2]
    blocks = (pairs[..., ::2] + pairs[..., 1::2]) / 4
    values[COARSE] = blocks.repeat(2, axis=2).repeat(2, axis=1)


def refocus(values: np.ndarray, rng: np.random.Generator) -> None:
    """Softer, as after reprojection, or crisper."""
    around = values[:, :-2, 1:-1] + values[:, 2:, 1:-1] + values[:, 1:-1, :-2] + values[:, 1:-1, 2:]
    values[:, 1:-1, 1:-1] += rng.uniform(-0.5, 0.8) * (around / 4 - values[:, 1:-1, 1:-1])


def add_noise(values: np.ndarray, rng: np.random.Generator) -> None:
    values += rng.uniform(0, 0.003) * noise(rng, len(values))


def drop_bands(values: np.ndarray, rng: np.random.Generator) -> None:
    """Leave one of the sets of bands that users often bring, or any other."""
    if rng.random() < 0.7:
        kept = VISIBLE + USUAL_EXTRAS[rng.integers(len(USUAL_EXTRAS))]
        values[[band not in kept for band in BANDS]] = 0
    else:
        values[len(VISIBLE) :][rng.random(len(BANDS) - len(VISIBLE)) < rng.uniform(0.1, 0.7)] = 0
