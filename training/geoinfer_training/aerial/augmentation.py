"""Random changes to a picture that leave its class as it is."""

from __future__ import annotations

import math

import cv2
import numpy as np
from pydantic import Field

from geoinfer_training.aerial.pictures import resize, to_bytes
from geoinfer_training.recipe import Settings

_LUMA = np.array([0.299, 0.587, 0.114])
_LEVELS = np.linspace(0, 1, 256)[:, None]


class AugmentationSettings(Settings):
    """The [augmentation] table of a recipe. `zoom` is the largest factor, `shift` a share of the
    window, `colour` a strength, and the rest are the shares of pictures so changed."""

    zoom: float = Field(default=1.4, ge=1, le=4)
    shift: float = Field(default=0.12, ge=0, le=0.5)
    rotate: float = Field(default=0.5, ge=0, le=1)
    colour: float = Field(default=1.0, ge=0, le=2)
    grey: float = Field(default=0.03, ge=0, le=1)
    blur: float = Field(default=0.3, ge=0, le=1)
    sharpen: float = Field(default=0.15, ge=0, le=1)
    noise: float = Field(default=0.2, ge=0, le=1)
    jpeg: float = Field(default=0.25, ge=0, le=1)


def draw_placement(
    side: int, window: int, settings: AugmentationSettings, rng: np.random.Generator
) -> np.ndarray:
    """A random 2,3 affine map from a window into a square picture, one pixel to a pixel on average."""
    angle = rng.uniform(0, 2 * math.pi) if rng.random() < settings.rotate else rng.integers(4) * math.pi / 2
    # Zooming out shows mirrored ground, so it goes half as far as zooming in.
    scale = settings.zoom ** rng.uniform(-1, 0.5)
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    turn = np.array([[cos, -sin], [sin, cos]]) * (rng.choice((-1, 1)), 1)
    centre = (side - 1) / 2 + rng.uniform(-1, 1, 2) * settings.shift * window
    return np.column_stack([turn, centre - turn.sum(axis=1) * (window - 1) / 2])


def place(picture: np.ndarray, placement: np.ndarray, window: int) -> np.ndarray:
    # Linear blends would leave every training picture softer than the imagery that is mapped.
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, placement, (window, window), flags=flags, borderMode=cv2.BORDER_REFLECT)


def rephotograph(picture: np.ndarray, settings: AugmentationSettings, rng: np.random.Generator) -> np.ndarray:
    """As another camera, light and processing chain might have shown the same ground."""
    picture = _recolour(picture, settings, rng)
    if rng.random() < settings.blur:
        picture = _soften(picture, rng)
    if rng.random() < settings.sharpen:
        amount = rng.uniform(0.3, 1.2)
        picture = cv2.addWeighted(picture, 1 + amount, cv2.GaussianBlur(picture, (0, 0), 1), -amount, 0)
    if rng.random() < settings.noise:
        shape = (*picture.shape[:2], rng.choice((1, 3)))
        picture = to_bytes(picture + rng.standard_normal(shape, np.float32) * rng.uniform(1, 5))
    if rng.random() < settings.jpeg:
        _, encoded = cv2.imencode(
            ".jpg", picture[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95)))
        )
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return picture


def _recolour(picture: np.ndarray, settings: AugmentationSettings, rng: np.random.Generator) -> np.ndarray:
    def factor(spread: float, count: int = 1) -> np.ndarray:
        return np.exp(rng.uniform(-spread, spread, count) * settings.colour)

    saturation = 0 if rng.random() < settings.grey else factor(0.5)
    picture = cv2.transform(picture, saturation * np.eye(3) + (1 - saturation) * _LUMA)
    contrast = factor(0.35)
    curves = (_LEVELS ** factor(0.25) * contrast + 0.45 * (1 - contrast)) * factor(0.2) * factor(0.06, 3)
    return cv2.LUT(picture, to_bytes(255 * curves)[:, None])


def _soften(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A soft lens, or coarser pixels that were enlarged to the model's."""
    side = len(picture)
    if rng.random() < 0.5:
        return cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.4, 1.0))
    return resize(resize(picture, round(side / rng.uniform(1.2, 2.1))), side)
