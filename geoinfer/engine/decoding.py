"""From logits on coarse cells to a class for every pixel.

Logits are interpolated bilinearly and the best class is chosen afterwards, so edges fall inside
cells. The large, horizontal pass runs on integers that carry the class in their low byte: one
maximum then finds the class, several times faster than `argmax` across planes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

LOWEST_LOGIT = -120  # relative to the best; with the bits below it fills an int32
LOGIT_BITS, WEIGHT_BITS, CLASS_BITS = 10, 6, 8
STRIP_VALUES = 100_000  # a strip stays in the processor's cache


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


def decode(
    logits: np.ndarray, codes: np.ndarray, rows: Blend, columns: Blend, with_confidence: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each pixel's class code and, if asked, that class's probability in per cent."""
    cells = logits - logits.max(axis=0)
    cells.clip(LOWEST_LOGIT, 0, out=cells)
    cells *= 2**LOGIT_BITS
    upper = np.minimum(rows.lower + 1, cells.shape[1] - 1)
    height, cell_count = len(rows.lower), cells.shape[2]
    strip_height = max(1, STRIP_VALUES // (len(codes) * cell_count))
    tags = codes.astype(np.int32)[:, None, None]
    contends = np.ones(cells.shape[:2], bool) if with_confidence else _contenders(cells)

    # A phase is the n-th pixel after every cell. Working phase by phase needs no gathering of columns.
    phases = np.arange(len(columns.lower)) - np.searchsorted(columns.lower, columns.lower)
    steps = np.zeros((phases.max() + 1, strip_height, cell_count), np.int32)
    steps[phases, :, columns.lower] = np.rint(columns.weight * 2**WEIGHT_BITS)[:, None]
    classes = np.empty((height, len(steps), cell_count), np.uint8)
    confidence = np.empty_like(classes)

    for top in range(0, height, strip_height):
        strip = slice(top, top + strip_height)
        kept = np.flatnonzero(contends[:, rows.lower[strip]].any(axis=1))
        if len(kept) == 1 and not with_confidence:
            classes[strip] = codes[kept[0]]
            continue
        above, blended = cells[kept[:, None], rows.lower[strip]], cells[kept[:, None], upper[strip]]
        blended -= above
        blended *= rows.weight[strip, None]
        blended += above
        levels = blended.astype(np.int32)
        levels <<= CLASS_BITS
        # Differences across the ends of rows are meaningless, and the last cell's weight is always 0.
        slopes = np.zeros_like(levels)
        np.subtract(levels.ravel()[1:], levels.ravel()[:-1], out=slopes.ravel()[:-1])
        levels <<= WEIGHT_BITS
        levels += tags[kept]
        keys = np.empty_like(levels)
        for phase, step in enumerate(steps[:, : levels.shape[1]]):
            np.multiply(slopes, step, out=keys)
            keys += levels
            best = keys.max(axis=0)
            classes[strip, phase] = best  # the cast keeps the low byte
            if with_confidence:
                confidence[strip, phase] = _per_cent(keys, best)

    order = phases * cell_count + columns.lower
    return (
        classes.reshape(height, -1).take(order, axis=1),
        confidence.reshape(height, -1).take(order, axis=1) if with_confidence else None,
    )


def _contenders(cells: np.ndarray) -> np.ndarray:
    """Which classes may win between each row of cells and the next. Most rows need only a few."""
    lowest, highest = cells.copy(), cells.copy()
    for bound, extreme in ((lowest, np.minimum), (highest, np.maximum)):
        extreme(cells[:, :-1], cells[:, 1:], out=bound[:, :-1])
        extreme(bound[:, :, :-1], bound[:, :, 1:], out=bound[:, :, :-1])
    # Two steps of margin cover the rounding to integers.
    return (highest >= lowest.max(axis=0) - 2).any(axis=2)


def _per_cent(keys: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The softmax of the best class, at least 1 because 0 is nodata. Overwrites `keys`."""
    keys -= best
    odds = keys.astype(np.float32)
    odds *= np.float32(2.0 ** -(LOGIT_BITS + WEIGHT_BITS + CLASS_BITS))
    # Below this, exp underflows on a slow path.
    np.maximum(odds, -30, out=odds)
    return np.maximum(np.rint(100 / np.exp(odds, out=odds).sum(axis=0)), 1)
