"""Loosely labelled windows of ordinary orthophotos.

Benchmark chips are centred on their subjects, and a sliding window is not. These show the model
mixed and off-centre ground, and say only which classes would be right.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geoinfer.quality.chip_reading import read_chip
from geoinfer.scenes import ReadOptions, open_chips
from geoinfer.tables import read_table
from geoinfer_training.aerial.pictures import BANDS, resize, to_picture
from geoinfer_training.aerial.settings import QuarterSettings
from geoinfer_training.aerial.tiles import images_by_name
from geoinfer_training.errors import RecipeError
from geoinfer_training.recipe import SHIPPED_RECIPES

COLUMNS = {"top_left": (0, 0), "top_right": (0, 1), "bottom_left": (1, 0), "bottom_right": (1, 1)}


@dataclass(frozen=True)
class Quarters:
    """N pictures, N,K booleans for the classes that are right, and the chance of drawing each."""

    pictures: list[np.ndarray]
    allowed: np.ndarray
    chances: np.ndarray


def read_quarters(settings: QuarterSettings, classes: Sequence[str], window: int) -> Quarters:
    rows = _read_words(settings)
    if strays := {name for names in settings.words.values() for name in names} - set(classes):
        raise RecipeError(f"quarters.words names {min(strays)}, which is not a class. Correct the recipe.")
    images = [
        (path, rows[name])
        for folder in settings.folders
        for name, path in images_by_name(Path(folder)).items()
        if name in rows
    ]
    if not images:
        raise RecipeError(
            f"No image of {settings.table} is in {', '.join(settings.folders)}. Correct quarters.folders."
        )
    pictures, words = [], []
    for scene, (_, row) in zip(open_chips([path for path, _ in images], ReadOptions()), images, strict=True):
        picture = resize(to_picture(read_chip(scene, BANDS), 1), 2 * window)
        for word, (down, across) in zip(row, COLUMNS.values(), strict=True):
            if word:
                pictures.append(picture[down * window :, across * window :][:window, :window])
                words.append(word)
    _, kinds, counts = np.unique(words, return_inverse=True, return_counts=True)
    chances = counts[kinds] ** -0.5  # Most of a town is housing.
    allowed = np.array([np.isin(classes, settings.words[word]) for word in words])
    return Quarters(pictures, allowed, chances / chances.sum())


def _read_words(settings: QuarterSettings) -> dict[str, list[str]]:
    path = Path(settings.table) if Path(settings.table).exists() else SHIPPED_RECIPES / settings.table
    needed = ["image", *COLUMNS]
    table = read_table(
        path, lambda columns: set(needed) <= set(map(str.casefold, columns)), ", ".join(needed)
    )
    image, *quarters = map([name.casefold() for name in table.columns].index, needed)
    rows = {cells[image]: [cells[quarter] for quarter in quarters] for cells in table.rows.values()}
    if strays := {word for row in rows.values() for word in row if word} - settings.words.keys():
        raise RecipeError(f"{settings.table} uses the word {min(strays)}. Add it to quarters.words.")
    return rows
