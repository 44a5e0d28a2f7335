"""Chips as a model sees them, by the same steps as a scene that it maps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from geoinfer.engine.mirroring import mirror_into_gaps
from geoinfer.engine.view import View
from geoinfer.errors import SceneError
from geoinfer.models.choice import choose_model
from geoinfer.models.model import Model
from geoinfer.scenes import ReadOptions, Scene, open_chips

MAX_CHIP_PIXELS = 2048**2
PICTURE_BANDS = {"red": "B04", "green": "B03", "blue": "B02"}


def read_chips(model: Model, paths: Sequence[Path], reading: ReadOptions) -> Iterator[np.ndarray]:
    """Each chip as C,H,W reflectance in the model's bands and pixel size."""
    picture_range = model.card.picture_range
    for scene in open_chips(paths, reading):
        if picture_range and scene.sensor == "rgb" and scene.grid.crs is None:
            yield read_picture(scene, model.card.bands, picture_range)
            continue
        check_chip_size(scene)
        view = View.of(scene, choose_model(scene, model))
        patch = view.read(view.box)
        yield _without_gaps(patch.values, patch.valid, scene)


def read_chip(scene: Scene, bands: Sequence[str]) -> np.ndarray:
    """A chip as C,H,W reflectance on its own grid."""
    check_chip_size(scene)
    pixels = scene.read(scene.grid.box, bands)
    return _without_gaps(pixels.values, pixels.valid, scene)


def read_picture(scene: Scene, bands: Sequence[str], picture_range: tuple[float, float]) -> np.ndarray:
    """An RGB picture as the Sentinel-2 bands that it was made from. The other bands are absent."""
    black, white = picture_range
    colours = dict(zip(PICTURE_BANDS.values(), read_chip(scene, tuple(PICTURE_BANDS)), strict=True))
    absent = np.zeros(scene.grid.shape, np.float32)
    return np.stack(
        [black + (white - black) * colours[band] if band in colours else absent for band in bands]
    )


def check_chip_size(scene: Scene) -> None:
    height, width = scene.grid.shape
    if height * width > MAX_CHIP_PIXELS:
        raise SceneError(
            f"{scene.source} has {height} x {width} pixels, and a chip may have {MAX_CHIP_PIXELS:,}. "
            "Keep whole scenes out of the class folders."
        )


def _without_gaps(values: np.ndarray, valid: np.ndarray, scene: Scene) -> np.ndarray:
    if not valid.any():
        raise SceneError(f"The chip {scene.source} holds no data. Remove it from the set.")
    if not valid.all():
        mirror_into_gaps(values, valid, max(valid.shape))
    return values
