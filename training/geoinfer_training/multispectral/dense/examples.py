"""A user's labelled scene or chips, in the one form that fine-tuning takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from geoinfer.labels import UNLABELLED, read_labels
from geoinfer.models.card import MapClass
from geoinfer.quality.chip_lists import list_chips
from geoinfer.scenes import Scene, open_chips, open_scene
from geoinfer_export.samples import Samples, few_of
from geoinfer_training.chip_sets import common_pixel_size, load_chip_sets
from geoinfer_training.job import Job
from geoinfer_training.multispectral.dense.network import HALO
from geoinfer_training.multispectral.dense.scoring import pixel_logits, with_halo
from geoinfer_training.multispectral.dense.stem import STRIDE
from geoinfer_training.scene_patches import split_scene

PATCH, CHIP_CROP = 32, 64
BATCH_PIXELS = 2**18


@dataclass(frozen=True)
class Examples:
    """Patches that include their halo, with labels N,H,W; or whole chips, with labels N."""

    values: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def are_chips(self) -> bool:
        return self.labels.ndim == 1

    def by_class(self, count: int) -> list[np.ndarray]:
        """For each class that occurs, the examples that hold it."""
        flat = self.labels.reshape(len(self), -1)
        holders = (np.flatnonzero((flat == index).any(axis=1)) for index in range(count))
        return [each for each in holders if len(each)]

    def tile(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Reflectance with a halo, and a label for each pixel inside it. Large chips give a random part."""
        if not self.are_chips:
            return self.values[index], self.labels[index]
        top, left = rng.integers(max(0, self.values.shape[-1] - CHIP_CROP) + 1, size=2)
        values = with_halo(self.values[index, :, top : top + CHIP_CROP, left : left + CHIP_CROP])
        return values, np.full(np.array(values.shape[1:]) - 2 * HALO, self.labels[index])

    def for_export(self) -> Samples:
        """Some of the examples with their halo, labelled by chip or by the middle of each cell."""
        values, labels = self.values[few_of(len(self))], self.labels[few_of(len(self))]
        if self.are_chips:
            return Samples.of(with_halo(values), labels) if len(self) else Samples()
        middles = slice(STRIDE // 2, None, STRIDE)
        return Samples.of(values, labels[:, middles, middles])

    def answers(self, run: Callable[[np.ndarray], torch.Tensor]) -> tuple[np.ndarray, np.ndarray]:
        """Logits and labels, a row for each chip or labelled pixel. `run` gives the logits of cells."""
        size, logits = max(1, BATCH_PIXELS // self.values.shape[-1] ** 2), []
        for start in range(0, len(self), size):
            values, labels = self.values[start : start + size], self.labels[start : start + size]
            if self.are_chips:
                logits.append(run(with_halo(values)).mean((2, 3)).numpy())
            else:
                logits.append(pixel_logits(run(values)).movedim(1, -1).numpy()[labels != UNLABELLED])
        return np.concatenate(logits), self.labels[self.labels != UNLABELLED].astype(np.int64)


@dataclass(frozen=True)
class UserData:
    bands: tuple[str, ...]
    classes: tuple[MapClass, ...]
    pixel_size: float | None
    train: Examples
    validation: Examples
    digest: str
    test: Examples | None = None


def first_scene(job: Job) -> Scene:
    """The job's scene, or a chip that shows which bands the set has."""
    if job.labels:
        return open_scene(job.source, job.reading)
    return next(iter(open_chips([chip.path for chip in list_chips(Path(job.source))], job.reading)))


def load_user_data(job: Job, scene: Scene, bands: tuple[str, ...], validation_share: float) -> UserData:
    if job.labels is None:
        sets = load_chip_sets(job, bands, validation_share)
        train, validation, test = (
            Examples(part.values, part.labels) for part in (sets.train, sets.validation, sets.test)
        )
        return UserData(bands, sets.classes, sets.pixel_size, train, validation, sets.digest, test)
    labels = read_labels(job.labels, scene.grid, job.label_field)
    sides = split_scene(
        scene, labels, bands, size=PATCH, halo=HALO, validation_share=validation_share, seed=job.seed
    )
    train, validation = (Examples(side.values, side.labels) for side in sides)
    return UserData(bands, labels.classes, common_pixel_size([scene]), train, validation, sides[0].digest)
