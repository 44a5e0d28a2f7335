"""Random patterns the size of a chip, cut from sheets that are made once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from geoinfer_training.multispectral.dense.chip import SIZE

SHEET = 1024
# How fast amplitude falls with frequency.
GRAINY, ROUGH, BILLOWY, SMOOTH = 0.0, 1.3, 1.9, 2.6

_ROWS, _COLUMNS = np.mgrid[:SIZE, :SIZE].astype(np.float32) - (SIZE - 1) / 2


@cache
def _sheet(falloff: float) -> np.ndarray:
    white = np.random.default_rng(round(10 * falloff)).standard_normal((SHEET, SHEET))
    frequency = np.hypot(np.fft.fftfreq(SHEET)[:, None], np.fft.rfftfreq(SHEET)).clip(min=1 / (2 * SIZE))
    sheet = np.fft.irfft2(np.fft.rfft2(white) / frequency**falloff)
    return (sheet / sheet.std()).astype(np.float32)


def pattern(rng: np.random.Generator, falloff: float) -> np.ndarray:
    """H,W with mean 0 and deviation 1."""
    top, left = rng.integers(SHEET - SIZE, size=2)
    cut = _sheet(falloff)[top : top + SIZE, left : left + SIZE]
    cut = cut - cut.mean()
    return cut / np.sqrt(np.vdot(cut, cut) / cut.size)


def noise(rng: np.random.Generator, bands: int) -> np.ndarray:
    """White noise shaped bands,H,W."""
    sheet, count = _sheet(GRAINY).ravel(), bands * SIZE * SIZE
    return sheet[rng.integers(sheet.size - count) :][:count].reshape(bands, SIZE, SIZE)


def distance_to_line(rng: np.random.Generator, wiggle: float, angle: float | None = None) -> np.ndarray:
    """Signed distance in pixels from a line near the middle, which strays by about `wiggle` pixels."""
    angle = rng.uniform(0, 2 * np.pi) if angle is None else angle
    distance = _ROWS * float(np.cos(angle)) + _COLUMNS * float(np.sin(angle)) + rng.uniform(-20, 20)
    return distance + wiggle * pattern(rng, SMOOTH) if wiggle else distance


def patch(rng: np.random.Generator) -> np.ndarray:
    """Opacity of an area with a sharp edge: blobs like woods, or a corner or strip like a field."""
    if rng.random() < 0.55:
        return edge(6 * (pattern(rng, rng.choice((BILLOWY, SMOOTH))) - rng.uniform(-1.2, 1.2)))
    angle = rng.uniform(0, 2 * np.pi)
    along, across = distance_to_line(rng, 0, angle), distance_to_line(rng, 0, angle + rng.normal(1.57, 0.2))
    return edge(np.minimum(rng.uniform(1.4, 5) ** 2 - np.abs(along), rng.uniform(8, 50) - np.abs(across)))


def edge(distance: np.ndarray) -> np.ndarray:
    """Opacity that rises across a boundary as gently as the sensor blurs it."""
    return (0.5 + distance / 1.6).clip(0, 1)


def blend(rng: np.random.Generator, spectra: Sequence[np.ndarray], spread: float) -> np.ndarray:
    """A spectrum between two of `spectra`, its level changed by a factor of about 1 ± `spread`."""
    first, second = (spectra[index] for index in rng.integers(len(spectra), size=2))
    return (first + rng.random() * (second - first)) * tint(rng, spread, 0.03)


def tint(rng: np.random.Generator, level: float, colour: float) -> np.ndarray:
    """Gains near 1 for the ten bands, alike in neighbouring bands."""
    draws = rng.standard_normal(7)
    shape = np.interp((0, 1, 2, 2.4, 2.8, 2.9, 3, 3, 4, 4.6), range(6), draws[1:])
    return np.exp(level * draws[0] + colour * shape).astype(np.float32)[:, None, None]
