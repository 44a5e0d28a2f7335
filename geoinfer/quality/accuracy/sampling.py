"""A stratified random sample of a map's pixels, with its classes as strata."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from geoinfer.errors import GeoinferError
from geoinfer.maps.reader import StoredMap
from geoinfer.quality.accuracy.census import Census

DEFAULT_COUNT = 500
MAX_COUNT = 100_000
RARE_CLASS_POINTS = 50
FEWEST_POINTS = 2  # one point shows no variance


def allocate(pixels: Sequence[int], count: int, minimum: int | None = None) -> list[int]:
    """Points in proportion to `pixels`, but enough for a rare class to be judged too.

    The default minimum takes at most half of the points. No class gets more than it has pixels.
    """
    if minimum is None:
        minimum = min(RARE_CLASS_POINTS, count // (2 * len(pixels)))
    minimum = max(minimum, FEWEST_POINTS)
    points = [min(minimum, size) for size in pixels]
    if not sum(points) <= count <= MAX_COUNT:
        raise GeoinferError(
            f"With {minimum} points for each of {len(pixels)} classes, -n must be between {sum(points):,} "
            f"and {MAX_COUNT:,}, not {count:,}."
        )
    # Webster's method: each further point goes to the class with the most pixels for each point.
    queue = [
        (-size / (points[index] + 0.5), index) for index, size in enumerate(pixels) if points[index] < size
    ]
    heapq.heapify(queue)
    for _ in range(min(count, sum(pixels)) - sum(points)):
        _, index = heapq.heappop(queue)
        points[index] += 1
        if points[index] < pixels[index]:
            heapq.heappush(queue, (-pixels[index] / (points[index] + 0.5), index))
    return points


def draw_pixels(stored: StoredMap, census: Census, points: Sequence[int], seed: int) -> np.ndarray:
    """The row, column and stratum of each, shuffled so that any first part is a random sample too."""
    rng = np.random.default_rng(seed)
    ranks_by_tile: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (stratum, count) in enumerate(zip(census.strata, points, strict=True)):
        ends = census.running[:, index]
        ranks = rng.choice(stratum.pixels, count, replace=False)
        for rank, tile in zip(ranks, np.searchsorted(ends, ranks, side="right").tolist(), strict=True):
            ranks_by_tile[tile][index].append(rank - (ends[tile - 1] if tile else 0))
    drawn = []
    with stored.reader() as read:
        for tile, wanted in sorted(ranks_by_tile.items()):
            box = census.tiles[tile]
            classes = read(box)
            for index, within in wanted.items():
                rows, columns = np.divmod(
                    np.flatnonzero(classes == census.strata[index].code)[within], box.shape[1]
                )
                drawn.append(np.column_stack([rows + box.top, columns + box.left, np.full(len(rows), index)]))
    return rng.permutation(np.concatenate(drawn))
