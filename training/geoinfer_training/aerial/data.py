"""Labelled samples from class folders or from a scene, in one form."""

from __future__ import annotations

import hashlib
import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geoinfer.labels import UNLABELLED, read_labels
from geoinfer.models.card import MapClass
from geoinfer.quality.chip_lists import list_chips
from geoinfer.scenes import open_scene
from geoinfer_training.aerial.pictures import BANDS, check_rgb, resize, to_picture, white_level
from geoinfer_training.aerial.settings import DataSettings
from geoinfer_training.chip_sets import Chips, common_pixel_size, load_chip_sets
from geoinfer_training.job import Job
from geoinfer_training.scene_patches import Patches, split_scene

log = logging.getLogger(__name__)

FOOTPRINT_METRES = 40


@dataclass(frozen=True)
class Samples:
    """`chips` fill `side` pixels at the model's scale. They are labelled by the window at their centre."""

    chips: Chips
    side: int
    window: int
    white: float

    def __len__(self) -> int:
        return len(self.chips)

    def picture(self, index: int) -> np.ndarray:
        return resize(to_picture(self.chips.values[index], self.white), self.side)

    def windows(self, indices: np.ndarray) -> np.ndarray:
        centre = slice((self.side - self.window) // 2, (self.side + self.window) // 2)
        return np.stack([self.picture(index)[centre, centre] for index in indices])


@dataclass(frozen=True)
class Data:
    """`pixel_size` is the model's, and `chip` the number of source pixels across its window."""

    classes: tuple[MapClass, ...]
    pixel_size: float | None
    chip: int
    train: Samples
    validation: Samples
    test: Samples

    @property
    def digest(self) -> str:
        parts = self.classes, self.train.chips.digest, self.validation.chips.digest
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def load_data(job: Job, settings: DataSettings) -> Data:
    return _from_scene(job, job.labels, settings) if job.labels else _from_chips(job, settings)


def _from_chips(job: Job, settings: DataSettings) -> Data:
    first = open_scene(list_chips(Path(job.source))[0].path, job.reading)
    check_rgb(first)
    sets = load_chip_sets(job, BANDS, 1 - settings.train_share, settings.window)
    white = white_level(sets.train.values)
    splits = (sets.train, sets.validation, sets.test)
    samples = (Samples(chips, settings.window, settings.window, white) for chips in splits)
    return Data(sets.classes, sets.pixel_size, min(first.grid.shape), *samples)


def _from_scene(job: Job, labels_path: Path, settings: DataSettings) -> Data:
    scene = open_scene(job.source, job.reading)
    check_rgb(scene)
    labels, pixel_size = read_labels(labels_path, scene.grid, job.label_field), common_pixel_size([scene])
    footprint = settings.footprint or _footprint(pixel_size, settings.window)
    log.info("A window covers %d pixels of the scene; data.footprint changes that.", footprint)
    # A patch is labelled by its central cell, and is half as wide again as the window, to turn and zoom in.
    sides = split_scene(
        scene,
        labels,
        BANDS,
        size=footprint // 4,
        halo=footprint * 5 // 8,
        validation_share=1 - settings.train_share,
        seed=job.seed,
    )
    train, validation = (_majority_chips(patches) for patches in sides)
    if lost := [entry.name for index, entry in enumerate(labels.classes) if index not in train.labels]:
        log.warning(
            "No window is centred on %s, so the model cannot learn that. Label more.", ", ".join(lost)
        )
    white, nothing = white_level(train.values), Chips(train.values[:0], train.labels[:0])
    samples = (
        Samples(chips, settings.window * 3 // 2, settings.window, white)
        for chips in (train, validation, nothing)
    )
    return Data(labels.classes, pixel_size and pixel_size * footprint / settings.window, footprint, *samples)


def _footprint(pixel_size: float | None, window: int) -> int:
    """A house with its garden, but no less than half the window: enlarging further adds nothing."""
    if pixel_size is None:
        return window
    doublings = round(math.log2(FOOTPRINT_METRES / pixel_size / window))
    return int(window * 2.0 ** min(max(doublings, -1), 2))


def _majority_chips(patches: Patches) -> Chips:
    labels = [np.bincount(cell[cell != UNLABELLED]).argmax() for cell in patches.labels]
    return Chips(patches.values, np.array(labels, np.int64))
