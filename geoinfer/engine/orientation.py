"""Turning a grid north-up, so that how a file is stored does not change its map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from geoinfer.grid import Box, Grid


@dataclass(frozen=True)
class Orientation:
    """The transposition, then flips, that bring a grid within 45 degrees of north-up."""

    shape: tuple[int, int]  # once upright
    transposed: bool = False
    flips_rows: bool = False
    flips_columns: bool = False

    @classmethod
    def of(cls, grid: Grid) -> Orientation:
        if grid.crs is None:
            return cls(grid.shape)
        matrix = grid.transform
        if abs(matrix.b * matrix.d) > abs(matrix.a * matrix.e):
            return cls((grid.width, grid.height), True, matrix.d > 0, matrix.b < 0)
        return cls(grid.shape, False, matrix.e > 0, matrix.a < 0)

    def upright(self, array: np.ndarray) -> np.ndarray:
        return self._flip(array.swapaxes(-1, -2) if self.transposed else array)

    def stored(self, array: np.ndarray) -> np.ndarray:
        return self._flip(array).swapaxes(-1, -2) if self.transposed else self._flip(array)

    def upright_box(self, box: Box) -> Box:
        return self._flip_box(self._transpose_box(box))

    def stored_box(self, box: Box) -> Box:
        return self._transpose_box(self._flip_box(box))

    def _flip(self, array: np.ndarray) -> np.ndarray:
        return array[..., :: -1 if self.flips_rows else 1, :: -1 if self.flips_columns else 1]

    def _transpose_box(self, box: Box) -> Box:
        return Box(box.left, box.top, box.right, box.bottom) if self.transposed else box

    def _flip_box(self, box: Box) -> Box:
        height, width = self.shape
        if self.flips_rows:
            box = box._replace(top=height - box.bottom, bottom=height - box.top)
        if self.flips_columns:
            box = box._replace(left=width - box.right, right=width - box.left)
        return box
