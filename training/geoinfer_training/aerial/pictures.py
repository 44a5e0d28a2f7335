"""Training holds imagery as H,W,3 uint8 pictures, which is what OpenCV and JPEG work on."""

from __future__ import annotations

import cv2
import numpy as np
import torch

from geoinfer.scenes import Scene
from geoinfer_training.errors import TrainingError

BANDS = ("red", "green", "blue")
_WHITE_PERCENTILE = 99.9
_SAMPLED_VALUES = 2**20


def check_rgb(scene: Scene) -> None:
    names = [band.name for band in scene.bands if band.name not in scene.absent]
    if not set(BANDS) <= set(names):
        raise TrainingError(
            f"{scene.source} has no red, green and blue bands: it was read as {', '.join(names[:20])}. "
            "Name its bands in the file's order, as in --bands blue,green,red,nir."
        )


def white_level(values: np.ndarray) -> float:
    """The value to show as white: about 1 in a photograph, and far less in surface reflectance."""
    flat = values.reshape(-1)
    sample = flat[np.random.default_rng(0).integers(flat.size, size=min(flat.size, _SAMPLED_VALUES))]
    return max(float(np.percentile(sample.astype(np.float32), _WHITE_PERCENTILE)), 1e-3)


def to_picture(values: np.ndarray, white: float) -> np.ndarray:
    """From 3,H,W reflectance."""
    return to_bytes(np.moveaxis(values, 0, -1).astype(np.float32) * (255 / white))


def to_bytes(levels: np.ndarray) -> np.ndarray:
    return (levels + 0.5).clip(0, 255).astype(np.uint8, order="C")


def to_tensor(pictures: np.ndarray | torch.Tensor) -> torch.Tensor:
    """N,3,H,W from 0 to 1, and channels-last in memory, which convolutions run fastest on."""
    return torch.as_tensor(pictures).permute(0, 3, 1, 2) / 255


def resize(picture: np.ndarray, side: int) -> np.ndarray:
    """As the engine resamples: area averages when shrinking, and linear blends when enlarging."""
    method = cv2.INTER_AREA if picture.shape[0] > side else cv2.INTER_LINEAR
    return cv2.resize(picture, (side, side), interpolation=method)
