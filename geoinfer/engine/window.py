"""Window classifiers: slid over a grid anchored to the scene, with overlaps blended."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from geoinfer.engine.logits import checked_logits, softmax
from geoinfer.engine.mirroring import mirror_edges, mirror_into_gaps, mirror_source
from geoinfer.engine.view import Patch, View
from geoinfer.errors import ModelError
from geoinfer.grid import Box
from geoinfer.models.model import Model
from geoinfer.runtimes.interface import Runtime

TINY = 1e-12


@dataclass(frozen=True)
class WindowPredictor:
    model: Model
    size: int
    cell_size: int
    # Windows along a tile's edge are run for both neighbours, so tiles are large.
    tile_shape: tuple[int, int] = (1024, 2048)

    @classmethod
    def of(cls, model: Model, stride: int | None) -> WindowPredictor:
        size, stride = model.card.window or 0, stride or model.card.stride
        if size % stride:
            divisors = ", ".join(str(step) for step in range(1, size + 1) if size % step == 0)
            raise ModelError(f"--stride must divide the {size} px window of {model.source}: use {divisors}.")
        return cls(model, size, stride)

    def footprint(self, view: View, cells: Box) -> Box:
        return mirror_source(self._pixels(self._windows(view, cells)), view.box)

    def score(self, runtime: Runtime, view: View, cells: Box, patch: Patch) -> np.ndarray:
        windows = self._windows(view, cells)
        probabilities = self._slide(runtime, patch, self._pixels(windows))
        span = self._cells_per_window
        covered = Box(windows.top, windows.left, windows.bottom + span - 1, windows.right + span - 1)
        blended = np.zeros((len(probabilities), *covered.shape), np.float32)
        # A window speaks most for its centre.
        taper = np.sin(np.pi * (np.arange(span, dtype=np.float32) + 0.5) / span) ** 2
        height, width = windows.shape
        for row, column in np.ndindex(span, span):
            blended[:, row : row + height, column : column + width] += (
                taper[row] * taper[column] * probabilities
            )
        return np.log(blended[:, *cells.within(covered)] + TINY)

    def score_chips(self, runtime: Runtime, chips: np.ndarray) -> np.ndarray:
        chip = Box(0, 0, *chips.shape[-2:])
        pixels = self._pixels(self._all_windows(chip))
        windows = self._cut(mirror_edges(chips, chip, pixels))
        places = list(np.ndindex(windows.shape[2:4]))
        return np.mean([self._run(runtime, windows[:, :, row, column]) for row, column in places], axis=0)

    @property
    def _cells_per_window(self) -> int:
        return self.size // self.cell_size

    def _all_windows(self, extent: Box) -> Box:
        """As few as cover `extent`: a chip of the window's size is one window, as in training."""
        return Box(0, 0, *(max(1, -((self.size - length) // self.cell_size) + 1) for length in extent.shape))

    def _windows(self, view: View, cells: Box) -> Box:
        """The windows that touch `cells`, each named by its top-left cell."""
        back = self._cells_per_window - 1
        return cells._replace(top=cells.top - back, left=cells.left - back).overlap(
            self._all_windows(view.box)
        )

    def _pixels(self, windows: Box) -> Box:
        top, left, bottom, right = (edge * self.cell_size for edge in windows)
        return Box(top, left, bottom - self.cell_size + self.size, right - self.cell_size + self.size)

    def _cut(self, array: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(array, (self.size, self.size), axis=(-2, -1))
        return windows[..., :: self.cell_size, :: self.cell_size, :, :]

    def _slide(self, runtime: Runtime, patch: Patch, pixels: Box) -> np.ndarray:
        """Probabilities shaped classes x rows x columns, weighted by each window's share of data."""
        values = np.moveaxis(self._cut(mirror_edges(patch.values, patch.box, pixels)), 0, 2)
        valid = self._cut(mirror_edges(patch.valid, patch.box, pixels))
        shares = valid.mean(axis=(2, 3), dtype=np.float32)
        probabilities = np.zeros((*shares.shape, len(self.model.card.classes)), np.float32)
        places = np.argwhere(shares)
        batch_size = max(1, runtime.batch_pixels // self.size**2)
        for start in range(0, len(places), batch_size):
            rows, columns = places[start : start + batch_size].T
            batch = values[rows, columns]
            for index in np.flatnonzero(shares[rows, columns] < 1):
                mirror_into_gaps(batch[index], valid[rows[index], columns[index]], self.size)
            probabilities[rows, columns] = self._run(runtime, batch) * shares[rows, columns, None]
        return np.moveaxis(probabilities, -1, 0)

    def _run(self, runtime: Runtime, batch: np.ndarray) -> np.ndarray:
        shape = (len(batch), len(self.model.card.classes))
        return softmax(checked_logits(runtime, self.model, batch, shape), axis=1)
