"""Fully convolutional models: a tile and its halo in, a grid of scores out."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from geoinfer.engine.logits import checked_logits, softmax
from geoinfer.engine.mirroring import fill_margin, mirror_edges, mirror_into_gaps, mirror_source
from geoinfer.engine.view import Patch, View
from geoinfer.errors import ModelError
from geoinfer.grid import Box
from geoinfer.models.model import Model
from geoinfer.runtimes.interface import Runtime
from geoinfer.runtimes.pieces import in_blocks

BLOCKED_TILE_SIDE = 1024


@dataclass(frozen=True)
class DensePredictor:
    model: Model
    tile_shape: tuple[int, int] = (512, 1024)

    @classmethod
    def of(cls, model: Model, stride: int | None) -> DensePredictor:
        if stride not in (None, model.card.stride):
            raise ModelError(
                f"{model.source} is a dense model and always scores every {model.card.stride} pixels. "
                "Leave out --stride, which is for window models."
            )
        if block := model.card.block:
            # A block that two tiles share is run twice. This many stay whole when tiles are halved.
            side = block * 2 ** max(0, round(math.log2(BLOCKED_TILE_SIDE / block)))
            return cls(model, (side, side))
        return cls(model)

    @property
    def cell_size(self) -> int:
        return self.model.card.stride

    def footprint(self, view: View, cells: Box) -> Box:
        return mirror_source(self._core(cells, view.box).grow(self.model.card.halo), view.box)

    def score(self, runtime: Runtime, view: View, cells: Box, patch: Patch) -> np.ndarray:
        halo, core = self.model.card.halo, self._core(cells, view.box)
        if not patch.valid.all():
            # A wider read lets each gap be filled as every other tile fills it.
            reach = halo + 2 * self.cell_size
            patch = view.read(patch.box.grow(fill_margin(reach)).overlap(view.box))
            mirror_into_gaps(patch.values, patch.valid, reach)
        logits = self._run(runtime, mirror_edges(patch.values, patch.box, core.grow(halo))[None])[0]
        return logits[:, *cells.within(Box(*(edge // self.cell_size for edge in core)))]

    def score_chips(self, runtime: Runtime, chips: np.ndarray) -> np.ndarray:
        chip = Box(0, 0, *chips.shape[-2:])
        cells = Box(*(-(-edge // self.cell_size) for edge in chip))
        pixels = self._core(cells, chip).grow(self.model.card.halo)
        logits = self._run(runtime, mirror_edges(chips, chip, pixels))
        return softmax(logits[..., : cells.bottom, : cells.right].mean(axis=(2, 3)), axis=1)

    def _core(self, cells: Box, extent: Box) -> Box:
        """The pixels of `cells`, widened so that the network's strides fall alike in every tile."""
        card, pixels = self.model.card, Box(*(edge * self.cell_size for edge in cells))
        return _widened(pixels, card.block or card.alignment).overlap(_widened(extent, card.alignment))

    def _run(self, runtime: Runtime, batch: np.ndarray) -> np.ndarray:
        card = self.model.card
        side = card.block or max(batch.shape)
        return in_blocks(lambda block: self._run_block(runtime, block), batch, side, card.halo)

    def _run_block(self, runtime: Runtime, batch: np.ndarray) -> np.ndarray:
        card = self.model.card
        cells = ((length - 2 * card.halo) // card.stride for length in batch.shape[-2:])
        return checked_logits(runtime, self.model, batch, (len(batch), len(card.classes), *cells))


def _widened(box: Box, unit: int) -> Box:
    top, left, bottom, right = box
    return Box(top - top % unit, left - left % unit, bottom + -bottom % unit, right + -right % unit)
