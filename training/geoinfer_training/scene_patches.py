"""Patches of a labelled scene, split into training and validation sides that share no pixel."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from geoinfer.engine.mirroring import mirror_edges, mirror_into_gaps
from geoinfer.grid import Box
from geoinfer.labels import UNLABELLED, Labels
from geoinfer.scenes import Scene
from geoinfer_training.digests import digest_arrays
from geoinfer_training.errors import TrainingError

log = logging.getLogger(__name__)

MAX_BYTES = 2**29  # of training patches; validation gets half as much
_SURVEY_CELLS = 32
_LARGEST_BLOCK_CELLS = 8


@dataclass(frozen=True)
class Patches:
    """`values` are N,C,H,W reflectance with a halo all round; `labels` are for the pixels inside it."""

    values: np.ndarray
    labels: np.ndarray

    @property
    def digest(self) -> str:
        return digest_arrays(self.values, self.labels)


def split_scene(
    scene: Scene,
    labels: Labels,
    bands: Sequence[str],
    *,
    size: int,
    halo: int,
    validation_share: float,
    seed: int,
) -> tuple[Patches, Patches]:
    """The labelled cells of `size` pixels, as training and validation patches.

    Every pixel of the scene belongs to one side, and a patch sees the other side as it sees nodata.
    Each class keeps at least half of its pixels for training, so validation may lack some, or be empty.
    """
    rng = np.random.default_rng(seed)
    cells, counts = _survey(scene, labels, bands, size)
    _check_classes(scene, labels, counts)
    shape = -(-scene.grid.height // size), -(-scene.grid.width // size)
    held_out = _hold_out(_neighbourhoods(cells, shape, validation_share), counts, validation_share, rng)
    _report_unvalidated(labels, counts, held_out, validation_share)
    validation_side = _spread(cells, held_out, shape)
    limit = max(len(labels.classes), MAX_BYTES // (4 * len(bands) * (size + 2 * halo) ** 2))

    def patches(wanted: np.ndarray, side: np.ndarray, limit: int) -> Patches:
        chosen = cells[wanted][_balanced_choice(counts[wanted], limit, rng)]
        values = np.empty((len(chosen), len(bands), size + 2 * halo, size + 2 * halo), np.float32)
        classes = np.full((len(chosen), size, size), UNLABELLED, np.int16)
        for index, (row, column) in enumerate(chosen.tolist()):
            cell = Box(row * size, column * size, (row + 1) * size, (column + 1) * size)
            inside, held = cell.overlap(scene.grid.box), cell.grow(halo).overlap(scene.grid.box)
            pixels = scene.read(held, bands)
            rows, columns = np.ogrid[held.top : held.bottom, held.left : held.right]
            own = pixels.valid & side[rows // size, columns // size]
            visible = pixels.values * own
            mirror_into_gaps(visible, own, size + halo)
            values[index] = mirror_edges(visible, held, cell.grow(halo))
            clear = pixels.clear[inside.within(held)]
            classes[index][inside.within(cell)] = np.where(clear, labels.read(inside), UNLABELLED)
        return Patches(values, classes)

    return patches(~held_out, ~validation_side, limit), patches(held_out, validation_side, limit // 2)


def _survey(scene: Scene, labels: Labels, bands: Sequence[str], size: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each cell that has clear, labelled pixels, and their number by class."""
    step, grid, class_count = size * _SURVEY_CELLS, scene.grid, len(labels.classes)
    cells, counts = [np.empty((0, 2), int)], [np.empty((0, class_count), int)]
    for top, left in product(range(0, grid.height, step), range(0, grid.width, step)):
        tile = labels.read(Box(top, left, top + step, left + step).overlap(grid.box))
        rows, columns = np.nonzero(tile != UNLABELLED)
        if not len(rows):
            continue
        first_row, first_column, last_row, last_column = map(
            int, (rows[0], columns.min(), rows[-1], columns.max())
        )
        used = Box(top + first_row, left + first_column, top + last_row + 1, left + last_column + 1)
        clear = scene.read(used, bands).clear[rows - first_row, columns - first_column]
        tally = np.zeros((_SURVEY_CELLS, _SURVEY_CELLS, class_count), int)
        np.add.at(tally, (rows // size, columns // size, tile[rows, columns]), clear)
        labelled = tally.any(axis=2)
        cells.append(np.argwhere(labelled) + np.array([top, left]) // size)
        counts.append(tally[labelled])
    return np.concatenate(cells), np.concatenate(counts)


def _check_classes(scene: Scene, labels: Labels, counts: np.ndarray) -> None:
    seen = counts.any(axis=0)
    if seen.sum() < 2:
        raise TrainingError(
            f"The labels give {seen.sum()} class(es) on clear pixels of {scene.source}, and training needs "
            "two. Label more classes, away from cloud and nodata."
        )
    if not seen.all():
        log.warning(
            "No clear pixel is labelled %s, so the model cannot learn that.",
            _names(labels, ~np.asarray(seen)),
        )


def _report_unvalidated(labels: Labels, counts: np.ndarray, held_out: np.ndarray, share: float) -> None:
    lacking = counts.any(axis=0) & ~counts[held_out].any(axis=0)
    if share and lacking.any():
        log.warning(
            "The scores say nothing about %s: too few separate places are labelled so to hold one out.",
            _names(labels, lacking),
        )


def _names(labels: Labels, chosen: np.ndarray) -> str:
    return ", ".join(labels.classes[index].name for index in np.flatnonzero(chosen))


def _neighbourhoods(cells: np.ndarray, shape: tuple[int, int], share: float) -> np.ndarray:
    """A number for each cell. Touching cells share one, so that a field stays on one side of the split.

    A stretch that is too large to hold out whole is cut into square blocks.
    """
    occupied = np.zeros(shape, bool)
    occupied[*cells.T] = True
    stretch = ndimage.label(occupied, np.ones((3, 3)))[0][*cells.T]
    is_large = np.bincount(stretch)[stretch] > share * len(cells)
    block = int(np.clip(np.sqrt(len(cells) / 25), 1, _LARGEST_BLOCK_CELLS))
    keys = np.column_stack([stretch, cells // block * is_large[:, None]])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _hold_out(groups: np.ndarray, counts: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Which cells validate: random groups, until each class has its share. Rare classes choose first."""
    by_group = np.zeros((groups.max() + 1, counts.shape[1]), int)
    np.add.at(by_group, groups, counts)
    totals = counts.sum(axis=0)
    taken, held = np.zeros(len(by_group), bool), np.zeros_like(totals)
    for index in np.argsort(np.count_nonzero(by_group, axis=0), kind="stable"):
        for group in rng.permutation(np.flatnonzero((by_group[:, index] > 0) & ~taken)):
            if held[index] >= share * totals[index]:
                break
            if (2 * (held + by_group[group]) <= totals).all():
                taken[group] = True
                held += by_group[group]
    return taken[groups]


def _spread(cells: np.ndarray, held_out: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Whether each cell of the scene is on the validation side: it joins the nearest labelled cell."""
    unlabelled, side = np.ones(shape, bool), np.zeros(shape, bool)
    unlabelled[*cells.T], side[*cells.T] = False, held_out
    return side[*ndimage.distance_transform_edt(unlabelled, return_distances=False, return_indices=True)]


def _balanced_choice(counts: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """At most `limit` cells in reading order, drawn from each class in turn so that none is lost."""
    turn = np.full(len(counts), len(counts))
    for present in counts.T > 0:
        turn[present] = np.minimum(turn[present], rng.permutation(np.count_nonzero(present)))
    return np.sort(np.argsort(turn, kind="stable")[:limit])
