"""From logits on coarse cells to a class for every pixel.

Logits are interpolated bilinearly and the best class is chosen afterwards, so edges fall inside
cells. The arithmetic is on integers that carry the class in their low byte: one maximum then finds
the class, several times faster than `argmax` across planes.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

# Relative to the best. It fits an int32 with the bits below, and its exp is clear of slow underflow.
LOWEST_LOGIT = -80
LOGIT_BITS, WEIGHT_BITS, CLASS_BITS = 10, 6, 8
BATCH_VALUES = 96_000  # a batch of squares stays in the processor's cache


@dataclass(frozen=True)
class Blend:
    """Along one axis: each pixel lies `weight` of the way from cell `start + lower` to the next."""

    lower: np.ndarray
    weight: np.ndarray
    start: int
    stop: int

    @classmethod
    def of(cls, centres: np.ndarray, cell_size: int, length: int) -> Blend:
        """For pixel `centres` on an axis of `length` model pixels."""
        last = (length - 1) // cell_size
        places = (centres / cell_size - 0.5).clip(0, last)
        lower = places.astype(np.intp)
        start, stop = int(lower[0]), int(np.ceil(places[-1])) + 1
        return cls(lower - start, (places - lower).astype(np.float32), start, stop)

    def phases(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's phase after its cell, and the whole-number weights by phase and cell.

        Pixels of equal weight share a phase, so the work has a bound however large a cell is.
        """
        weights = np.rint(self.weight * 2**WEIGHT_BITS)
        changes = np.cumsum(np.diff(weights, prepend=0) != 0)
        phases = changes - changes[np.searchsorted(self.lower, self.lower)]
        steps = np.zeros((phases.max() + 1, self.stop - self.start), np.int32)
        steps[phases, self.lower] = weights
        return phases, steps


def decode(
    logits: np.ndarray, codes: np.ndarray, rows: Blend, columns: Blend, with_confidence: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each pixel's class code and, if asked, that class's probability in per cent.

    It works on squares: the pixels between a cell's centre and those of the cells right of and below it.
    """
    _, height, width = logits.shape
    count, tags = height * width, codes.astype(np.int32)[:, None]
    (row_phases, row_steps), (column_phases, column_steps) = rows.phases(), columns.phases()
    levels = _levels(logits)
    # The last row and column have no neighbours, but their weights towards them are 0.
    corners = (0, 1, width, width + 1)
    layers = np.empty((1 + with_confidence, len(row_steps), len(column_steps), count), np.uint8)
    wanted = np.arange(count)
    if not with_confidence:
        # A class that wins at all four corners wins throughout, and that is so in most squares.
        keys = ((level << CLASS_BITS) + tag for level, tag in zip(levels, tags, strict=True))
        winners = reduce(np.maximum, keys).astype(np.uint8)
        layers[...] = winners[:count]
        wanted = wanted[np.any([winners[corner:][:count] != winners[:count] for corner in corners], axis=0)]

    size = max(1, BATCH_VALUES // len(codes))
    for start in range(0, len(wanted), size):
        squares = wanted[start : start + size]
        values = np.stack([levels.take(squares + corner, axis=1) for corner in corners])
        steps = row_steps.take(squares // width, axis=1), column_steps.take(squares % width, axis=1)
        place = slice(start, start + size) if with_confidence else squares  # a slice is much faster
        layers[..., place] = _interpolate(values, tags, *steps, with_confidence)

    pixels = layers.reshape(*layers.shape[:3], height, width).transpose(0, 1, 3, 2, 4)[
        :, row_phases, rows.lower
    ]
    pixels = pixels.reshape(*pixels.shape[:2], -1).take(column_phases * width + columns.lower, axis=2)
    return pixels[0], pixels[1] if with_confidence else None


def _levels(logits: np.ndarray) -> np.ndarray:
    """Whole-number logits relative to each cell's best, by class and cell, with one spare row of cells."""
    classes, height, width = logits.shape
    levels, best = np.zeros((classes, (height + 1) * width + 1), np.int32), logits.max(axis=0)
    for level, plane in zip(levels, logits, strict=True):
        level[: height * width] = (plane - best).clip(LOWEST_LOGIT, 0).ravel() * 2**LOGIT_BITS
    return levels


def _interpolate(
    corners: np.ndarray,
    tags: np.ndarray,
    row_steps: np.ndarray,
    column_steps: np.ndarray,
    with_confidence: bool,
) -> np.ndarray:
    """From levels by corner, class and square to classes and any confidence, by both phases and square."""
    layers = np.empty((1 + with_confidence, len(row_steps), *column_steps.shape), np.uint8)
    above, descent = corners[:2], corners[2:] - corners[:2]
    sides, keys = np.empty_like(above), np.empty_like(above[0])
    for row, row_step in enumerate(row_steps):
        np.multiply(descent, row_step, out=sides)
        sides >>= WEIGHT_BITS
        sides += above
        sides <<= CLASS_BITS
        left, slope = sides
        slope -= left
        left <<= WEIGHT_BITS
        left += tags
        for column, column_step in enumerate(column_steps):
            np.multiply(slope, column_step, out=keys)
            keys += left
            best = keys.max(axis=0)
            layers[0, row, column] = best  # the cast keeps the low byte
            if with_confidence:
                layers[1, row, column] = _per_cent(keys, best)
    return layers


def _per_cent(keys: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The softmax of the best class, at least 1 because 0 is nodata. Overwrites `keys`."""
    keys -= best
    odds = keys.astype(np.float32)
    odds *= np.float32(2.0 ** -(LOGIT_BITS + WEIGHT_BITS + CLASS_BITS))
    return np.maximum(np.rint(100 / np.exp(odds, out=odds).sum(axis=0)), 1)
