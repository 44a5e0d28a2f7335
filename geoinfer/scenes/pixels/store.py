"""What every source of stored values offers."""

import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from geoinfer.grid import Box

MASK = -1  # the index of a file's internal mask

_TILE_SIDE = 512
_STRIP_BYTES = 4 * 2**20


@dataclass(frozen=True, kw_only=True, eq=False)
class Store(ABC):
    """Bands of one size. `interleaved` ones share their blocks, so they are decoded together.

    The token keys the caches. It is new at each opening, so a rewritten file is never served stale.
    """

    source: str
    count: int
    shape: tuple[int, int]
    dtype: str
    block_shape: tuple[int, int]
    interleaved: bool
    url: str | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @abstractmethod
    def decode(self, indexes: tuple[int, ...], box: Box) -> np.ndarray:
        """The stored values of these bands, counted from 0, shaped C,H,W."""

    def glance(self, index: int, box: Box) -> np.ndarray | None:
        """A shrunken view of one band, where that is far cheaper than decoding it."""
        return None

    def packed_sizes(self, boxes: Sequence[Box]) -> list[int] | None:
        """The bytes that each box takes in the file, where they can be known without decoding."""
        return None

    @property
    def box(self) -> Box:
        return Box(0, 0, *self.shape)

    @property
    def pixel_bytes(self) -> int:
        """Bytes that decoding one pixel yields."""
        return np.dtype(self.dtype).itemsize * (self.count if self.interleaved else 1)

    @cached_property
    def chunk_shape(self) -> tuple[int, int]:
        """Whole blocks, enough of them that the cost of a call does not matter."""
        rows, columns = self.block_shape
        if columns >= self.shape[1]:
            wanted = min(_STRIP_BYTES // (columns * self.pixel_bytes), max(64, _TILE_SIDE**2 // columns))
            return rows * max(1, wanted // rows), columns
        side = min(_TILE_SIDE, math.isqrt(2 * _STRIP_BYTES // self.pixel_bytes))
        # Flat chunks leave less to be remembered between one row of tiles and the next.
        rows *= max(1, side // 2 // rows)
        return rows, columns * max(1, side**2 // rows // columns)

    def chunks(self, box: Box) -> list[Box]:
        return cut_up(self.box, self.chunk_shape, box)


def cut_up(whole: Box, shape: tuple[int, int], touching: Box) -> list[Box]:
    """Those pieces of a box at the origin that meet another box."""
    rows, columns = shape
    return [
        Box(top, left, min(top + rows, whole.bottom), min(left + columns, whole.right))
        for top in range(touching.top - touching.top % rows, touching.bottom, rows)
        for left in range(touching.left - touching.left % columns, touching.right, columns)
    ]
