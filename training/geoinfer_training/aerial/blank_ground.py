"""Made-up windows of water, lawn, soil and snow, for which scene datasets have no class."""

from __future__ import annotations

import cv2
import numpy as np

from geoinfer_training.aerial.pictures import to_bytes

WATER = (
    (8, 14, 28),
    (22, 40, 52),
    (45, 75, 80),
    (50, 85, 125),
    (70, 95, 80),
    (125, 120, 95),
    (115, 130, 140),
)
LAND = ((55, 85, 50), (90, 125, 75), (105, 115, 85), (155, 145, 105), (115, 90, 70), (190, 175, 150))
SNOW = ((238, 240, 244),)


def draw_blank_ground(side: int, rng: np.random.Generator) -> np.ndarray:
    """One surface, or two that meet along a ragged edge."""
    palette = (WATER, LAND, SNOW)[rng.choice(3, p=(0.5, 0.45, 0.05))]
    ground = _surface(palette, side, rng)
    if rng.random() < 0.4:
        edge = _noise(side, rng.uniform(1.8, 2.6), rng) - rng.uniform(0, 1.2)
        cover = (0.5 + edge * rng.uniform(0.4, 6)).clip(0, 1)[..., None]
        ground += cover * rng.uniform(0.3, 1) * (_surface(palette, side, rng) - ground)
    if palette is WATER and rng.random() < 0.5:
        ground += _ripples(side, rng)[..., None]
    return to_bytes(ground)


def _surface(palette: tuple[tuple[int, int, int], ...], side: int, rng: np.random.Generator) -> np.ndarray:
    colour = rng.dirichlet(np.full(len(palette), 0.15)) @ np.array(palette) * rng.uniform(0.92, 1.08, 3)
    mottle = _noise(side, rng.uniform(1.0, 2.2), rng) * rng.uniform(0, 10 if palette is LAND else 4)
    return colour.astype(np.float32) + mottle[..., None] * rng.uniform(0.7, 1.3, 3).astype(np.float32)


def _noise(side: int, growth: float, rng: np.random.Generator) -> np.ndarray:
    """Fractal noise of unit spread, in which each octave is `growth` times as strong as the next finer."""
    field = rng.standard_normal((2, 2), np.float32)
    while len(field) < side:
        size = min(2 * len(field), side)
        field = growth * cv2.resize(field, (size, size), interpolation=cv2.INTER_CUBIC)
        field += rng.standard_normal((size, size), np.float32)
    return (field - field.mean()) / field.std()


def _ripples(side: int, rng: np.random.Generator) -> np.ndarray:
    """Short crests, whose tops may glint. Long, regular ones would be crop rows."""
    across = rng.uniform(0.5, 2.0)
    noise = rng.standard_normal((side, side), np.float32)
    waves = cv2.GaussianBlur(noise, (0, 0), sigmaX=across * rng.uniform(1, 3), sigmaY=across)
    waves = waves / waves.std()
    glints = (waves - rng.uniform(1.8, 4)).clip(min=0)
    return waves * rng.uniform(1, 7) + glints * rng.uniform(0, 120)
