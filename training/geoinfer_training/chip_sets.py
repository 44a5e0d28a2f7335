"""Labelled chips, read once and split for training."""

from __future__ import annotations

import hashlib
import logging
import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geoinfer.engine.mirroring import mirror_edges
from geoinfer.engine.resampling import Axis
from geoinfer.engine.view import SAME_SIZE
from geoinfer.grid import Box
from geoinfer.labels.legend import make_legend
from geoinfer.models.card import MapClass
from geoinfer.outputs import writing
from geoinfer.quality.chip_lists import LabelledChip, list_chips
from geoinfer.quality.chip_reading import check_chip_size, read_chip
from geoinfer.quality.corruptions import BAND_GROUPS
from geoinfer.scenes import Scene, open_chips, sentinel2
from geoinfer_training.digests import digest_arrays
from geoinfer_training.errors import TrainingError
from geoinfer_training.job import Job

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chips:
    """N,C,H,W reflectance in float16, and N indices of classes."""

    values: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def digest(self) -> str:
        return digest_arrays(self.values, self.labels)


@dataclass(frozen=True)
class ChipSets:
    classes: tuple[MapClass, ...]
    bands: tuple[str, ...]
    pixel_size: float | None
    train: Chips
    validation: Chips
    test: Chips

    @property
    def digest(self) -> str:
        return hashlib.sha256(
            f"{self.classes}{self.train.digest}{self.validation.digest}".encode()
        ).hexdigest()


def load_chip_sets(
    job: Job, bands: Sequence[str] = (), validation_share: float = 0.2, window: int | None = None
) -> ChipSets:
    """Read the job's class folders or manifest. Without `bands`, take those that the chips have.

    A set with no validation split gives up `validation_share` of each class, chosen by the job's seed.
    Chips are resized to `window`, or else cut or mirrored about their centres to the commonest square.
    """
    listed = list_chips(Path(job.source))
    classes = make_legend((chip.label for chip in listed), job.source)
    index_of = {entry.name: index for index, entry in enumerate(classes)}
    labels = np.array([index_of[chip.label] for chip in listed])
    splits = _assign_splits(listed, labels, validation_share, np.random.default_rng(job.seed))
    untrained = [entry.name for index, entry in enumerate(classes) if index not in labels[splits == "train"]]
    if untrained or len(classes) < 2:
        cause = f"has no training chip of {', '.join(untrained)}" if untrained else "has only one class"
        raise TrainingError(f"{job.source} {cause}. Give training chips of every class, and of at least two.")
    log.info("Reading %d chips of %d classes.", len(listed), len(classes))
    scenes = list(open_chips([chip.path for chip in listed], job.reading))
    bands = usual_bands(scenes[0], bands)
    [(side, _)] = Counter(min(scene.grid.shape) for scene in scenes).most_common(1)
    for scene in scenes:
        check_chip_size(scene)

    def chips(split: str) -> Chips:
        members = np.flatnonzero(splits == split)
        values = (read_chip(scenes[index], bands) for index in members)
        if window:
            values = (_resize(chip, window) for chip in values)
        shape = len(members), len(bands), window or side, window or side
        return Chips(store_chips(values, shape, job.folder), labels[members])

    pixel_size = common_pixel_size(scenes)
    if pixel_size and window:
        pixel_size *= side / window
    return ChipSets(classes, bands, pixel_size, chips("train"), chips("val"), chips("test"))


def store_chips(chips: Iterable[np.ndarray], shape: tuple[int, int, int, int], near: Path) -> np.ndarray:
    """Chips in a nameless file on the disk of `near`, so that a set may be larger than memory."""
    count, _, side, _ = shape
    if not count:
        return np.empty(shape, np.float16)
    folder = next(folder for folder in (near, *near.absolute().parents) if folder.is_dir())
    with writing(near), tempfile.TemporaryFile(dir=folder) as file:
        for chip in chips:
            top, left = ((length - side) // 2 for length in chip.shape[1:])
            square = mirror_edges(chip, Box(0, 0, *chip.shape[1:]), Box(top, left, top + side, left + side))
            file.write(square.astype(np.float16).tobytes())
        file.flush()
        return np.memmap(file, np.float16, "r", shape=shape)


def usual_bands(scene: Scene, wanted: Sequence[str] = ()) -> tuple[str, ...]:
    """`wanted`, or else the scene's live bands. The visible ones lead, as the dense backbone expects."""
    # Sentinel-2's 60 m bands see the atmosphere, and differ most between L1C and L2A.
    live = [band.name for band in scene.bands if band.name not in (*sentinel2.COARSE, *scene.absent)]
    return tuple(sorted(dict.fromkeys(wanted or live), key=lambda band: band not in BAND_GROUPS["vis"]))


def common_pixel_size(scenes: Sequence[Scene]) -> float | None:
    """The size for a model's card. None, which maps any scene unresampled, unless all pixels are alike."""
    sizes = np.array([scene.pixel_size or (math.nan, math.nan) for scene in scenes])
    median = float(np.median(sizes))
    return float(f"{median:.3g}") if (np.abs(np.log(sizes / median)) < math.log(SAME_SIZE)).all() else None


def _resize(chip: np.ndarray, side: int) -> np.ndarray:
    """With the engine's own resampling, so that training sees what mapping will."""
    rows, columns = (Axis(length, length / side).taps(0, side) for length in chip.shape[1:])
    return np.stack([columns.apply(rows.apply(plane, 0, 0), 0, 1) for plane in chip])


def _assign_splits(
    listed: Sequence[LabelledChip], labels: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    splits = np.array([chip.split or "train" for chip in listed], dtype="U5")
    if "val" not in splits and share:
        log.info(
            "Validating on a random %.0f%% of each class; neighbouring chips may flatter it.", 100 * share
        )
        for label in np.unique(labels):
            members = rng.permutation(np.flatnonzero((labels == label) & (splits == "train")))
            splits[members[: min(math.ceil(round(share * len(members), 6)), len(members) - 1)]] = "val"
    return splits
