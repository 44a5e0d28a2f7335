"""What a window classifier trains on: chips or windows of a scene, pictures, and unlabelled chips."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geoinfer.labels import UNLABELLED, read_labels
from geoinfer.quality.chip_lists import list_chips
from geoinfer.quality.chip_reading import PICTURE_BANDS, read_picture
from geoinfer.scenes import ReadOptions, open_chips, open_scene
from geoinfer_training.chip_sets import (
    Chips,
    ChipSets,
    common_pixel_size,
    load_chip_sets,
    store_chips,
    usual_bands,
)
from geoinfer_training.errors import TrainingError
from geoinfer_training.job import Job
from geoinfer_training.multispectral.atmosphere import ground_fit
from geoinfer_training.multispectral.window.network import rgb_channels
from geoinfer_training.multispectral.window.settings import DataSettings, WindowSettings
from geoinfer_training.scene_patches import Patches, split_scene

PICTURE_ORDER = tuple(PICTURE_BANDS.values())
_CELL = 32


@dataclass(frozen=True)
class WindowData:
    """Pictures hold the bands of PICTURE_ORDER. Unlabelled chips are in the sets' bands, as L1C."""

    sets: ChipSets
    pictures: Chips | None
    validation_pictures: Chips | None
    unlabelled: np.ndarray | None

    @property
    def digest(self) -> str:
        digest = hashlib.sha256((self.sets.digest + (self.pictures.digest if self.pictures else "")).encode())
        if self.unlabelled is not None:
            digest.update(self.unlabelled.data)
        return digest.hexdigest()

    def in_all_bands(self, values: np.ndarray) -> np.ndarray:
        """Pictures as float32 chips whose other bands are absent."""
        chips = np.zeros((len(values), len(self.sets.bands), *values.shape[2:]), np.float32)
        chips[:, rgb_channels(self.sets.bands)] = values
        return chips


def load_data(job: Job, settings: WindowSettings) -> WindowData:
    data, extra = settings.data, settings.extra
    if job.labels:
        sets = _scene_windows(job, job.labels, data)
    else:
        sets = load_chip_sets(job, data.bands, data.validation_share)
    _check_bands(job, sets, settings)
    beside = Path(job.source).absolute().parent
    pictures = _pictures(beside / extra.pictures, extra.picture_range, sets, job) if extra.pictures else {}
    unlabelled = _unlabelled(beside / extra.unlabelled_l2a, sets, job) if extra.unlabelled_l2a else None
    return WindowData(sets, pictures.get("train"), pictures.get("val"), unlabelled)


def _check_bands(job: Job, sets: ChipSets, settings: WindowSettings) -> None:
    held = np.zeros(len(sets.bands), bool)
    for chip in sets.train.values:
        held |= chip.any(axis=(1, 2))
        if held.all():
            break
    else:
        raise TrainingError(
            f"{job.source} has no data for {', '.join(np.array(sets.bands)[~held])}. Name its bands with "
            '--bands, or choose others with --set \'data.bands=["B02", "B03", "B04"]\'.'
        )
    if not rgb_channels(sets.bands) and (settings.objective.variant != "ms_only" or settings.extra.pictures):
        raise TrainingError(
            f"The bands of {job.source} ({', '.join(sets.bands[:20])}) lack red, green or blue for the RGB "
            "encoder. Name them with --bands, or add --set objective.variant=ms_only."
        )


def _scene_windows(job: Job, path: Path, settings: DataSettings) -> ChipSets:
    """Windows round labelled pixels, as many of each class as it allows. The centre gives the class."""
    scene = open_scene(job.source, job.reading)
    labels = read_labels(path, scene.grid, job.label_field)
    bands, side = usual_bands(scene, settings.bands), settings.window
    train, validation = split_scene(
        scene,
        labels,
        bands,
        size=_CELL,
        halo=side // 2,
        validation_share=settings.validation_share,
        seed=job.seed,
    )
    rng = np.random.default_rng(job.seed)

    def windows(patches: Patches, per_class: int) -> Chips:
        classes = patches.labels.ravel()
        places = rng.permutation(np.flatnonzero(classes != UNLABELLED))
        found = classes[places]
        places = np.concatenate([places[found == index][:per_class] for index in range(len(labels.classes))])
        corners = zip(*np.unravel_index(places, patches.labels.shape), strict=True)
        cuts = (
            patches.values[patch, :, top : top + side, left : left + side] for patch, top, left in corners
        )
        values = store_chips(cuts, (len(places), len(bands), side, side), job.folder)
        return Chips(values, classes[places].astype(np.int64))

    count = settings.windows_per_class
    parts = windows(train, count), windows(validation, count), windows(validation, 0)
    return ChipSets(labels.classes, bands, common_pixel_size([scene]), *parts)


def _pictures(source: Path, picture_range: tuple[float, float], sets: ChipSets, job: Job) -> dict[str, Chips]:
    """8-bit RGB chips of the same classes, by split."""
    index_of = {entry.name: index for index, entry in enumerate(sets.classes)}
    listed, side = list_chips(source), sets.train.values.shape[-1]
    if strays := {chip.label for chip in listed} - set(index_of):
        raise TrainingError(
            f"{source} has classes that {job.source} lacks: {', '.join(sorted(strays))}. Remove them."
        )
    splits = {}
    for split in ("train", "val"):
        if chips := [chip for chip in listed if (chip.split or "train") == split]:
            scenes = open_chips([chip.path for chip in chips], ReadOptions())
            values = (read_picture(scene, PICTURE_ORDER, picture_range) for scene in scenes)
            stored = store_chips(values, (len(chips), 3, side, side), job.folder)
            splits[split] = Chips(stored, np.array([index_of[chip.label] for chip in chips]))
    return splits


def _unlabelled(path: Path, sets: ChipSets, job: Job) -> np.ndarray:
    """An N,C,H,W array of L2A reflectance x 10,000 with no offset, lifted to the top of the atmosphere."""
    bands: Sequence[str] = sets.bands
    remedy = f"Give a .npy array shaped N,{len(bands)},H,W with the bands {', '.join(bands)}."
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise TrainingError(f"Cannot read {path}: {error}. {remedy}") from error
    if stored.ndim != 4 or stored.shape[1] != len(bands) or not stored.size:
        raise TrainingError(f"{path} is shaped {stored.shape}. {remedy}")
    gain, shift = ground_fit(bands)
    lifted = ((chip / np.float32(10_000) - shift) / gain for chip in stored)
    _, count, height, width = sets.train.values.shape
    return store_chips(lifted, (len(stored), count, height, width), job.folder)
