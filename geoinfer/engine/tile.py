"""What the engine produces."""

from dataclasses import dataclass

import numpy as np

from geoinfer.grid import Box

QUICKLOOK_SIZE = 1000


@dataclass(frozen=True)
class ClassTile:
    """A finished part of a map. `box` is on the map's grid."""

    box: Box
    classes: np.ndarray
    confidence: np.ndarray | None = None
    # True-colour reflectance at the preview's pixels, NaN without data: the scene is not read twice.
    quicklook: np.ndarray | None = None
    # Tells a cloudy tile from an empty one.
    has_data: bool = False


def quicklook_step(shape: tuple[int, int]) -> int:
    return -(-max(shape) // QUICKLOOK_SIZE)


def quicklook_pixels(box: Box, step: int) -> tuple[slice, slice]:
    """Which pixels of a tile the preview shows."""
    return slice(-box.top % step, None, step), slice(-box.left % step, None, step)


def quicklook_box(box: Box, step: int) -> Box:
    """Where those pixels lie in the preview."""
    return Box(*(-(-edge // step) for edge in box))
