"""Which blocks of a map are tested: arithmetic only."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from geoinfer.engine.job import MapJob
from geoinfer.engine.plan import plan_tiles
from geoinfer.grid import Box
from geoinfer.quality.robustness.plan import SAMPLE_MEGAPIXELS, WHOLE_MEGAPIXELS

PICTURE_SIZE = 720
ENOUGH = 0.75  # of the blocks that were wanted
FEWEST_BLOCKS = 8
SMALLEST_SIDE = 192
# Noise and masks are drawn for whole cells of 64 px, and a block that starts mid-cell wastes the least.
LEAD = 32


@dataclass(frozen=True)
class Blocks:
    """`boxes` cover the map in the order that reads it fastest; `wanted` of them should hold data."""

    extent: Box
    side: int
    boxes: Sequence[Box]
    wanted: int

    @classmethod
    def of(cls, jobs: Sequence[MapJob], megapixels: float | None) -> Blocks:
        extent, side = jobs[0].grid.box, max(_side(job) for job in jobs)
        boxes = plan_tiles(extent, (side, side), jobs[0].scene.block_shape[1], min(LEAD, side // 2))
        pixels = math.prod(extent.shape)
        if megapixels is None:
            megapixels = WHOLE_MEGAPIXELS if pixels <= WHOLE_MEGAPIXELS * 1e6 else SAMPLE_MEGAPIXELS
        wanted = max(FEWEST_BLOCKS, math.ceil(min(megapixels * 1e6 / pixels, 1) * len(boxes)))
        return cls(extent, side, boxes, min(wanted, len(boxes)))

    @property
    def is_sample(self) -> bool:
        return self.wanted < len(self.boxes)

    @property
    def step(self) -> int:
        """The report shows one pixel in this many, down and across."""
        length = math.sqrt(self.wanted) * self.side if self.is_sample else max(self.extent.shape)
        return math.ceil(length / PICTURE_SIZE)

    def rounds(self, seed: int, found: Callable[[], int]) -> Iterator[list[Box]]:
        """A simple random sample, enlarged while too few of its blocks are `found` to hold data."""
        order, tried = np.random.default_rng(seed).permutation(len(self.boxes)), 0
        while tried < len(order) and found() < ENOUGH * self.wanted:
            more = math.ceil((self.wanted - found()) * max(tried, 1) / max(found(), 1))
            yield [self.boxes[index] for index in np.sort(order[tried : tried + more])]
            tried += more


def _side(job: MapJob) -> int:
    """Larger blocks would sample fewer places, and smaller ones be mostly halo."""
    reach = job.predictor.footprint(job.view, Box(0, 0, 1, 1)).bottom * job.view.rows.step
    return min(max(SMALLEST_SIDE, round(4 * reach)), max(job.tile_shape))
