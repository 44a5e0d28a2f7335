"""Graph models: each block and its superpixels in, scores for its pixels out, blended where blocks meet."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from geoinfer.engine.graph.blocks import Block, blend_weights, cut_block, plan_blocks
from geoinfer.engine.logits import checked_logits
from geoinfer.engine.view import Patch, View
from geoinfer.errors import ModelError
from geoinfer.grid import Box
from geoinfer.models.graph_card import GraphCard
from geoinfer.models.model import Model
from geoinfer.runtimes.interface import Runtime


@dataclass(frozen=True)
class GraphPredictor:
    model: Model
    card: GraphCard
    cell_size: int = 1
    # The blocks on a tile's edge are scored again for its neighbour, which favours large tiles.
    tile_shape: tuple[int, int] = (768, 768)

    @classmethod
    def of(cls, model: Model, card: GraphCard, stride: int | None) -> GraphPredictor:
        if stride not in (None, 1):
            raise ModelError(
                f"{model.source} is a graph model and scores every pixel. "
                "Leave out --stride, which is for window models."
            )
        return cls(model, card)

    def footprint(self, view: View, cells: Box) -> Box:
        blocks = plan_blocks(view.box, cells, self.card.settings)
        return blocks[0].span(blocks[-1]).grow(self.model.card.halo).overlap(view.box)

    def score(self, runtime: Runtime, view: View, cells: Box, patch: Patch) -> np.ndarray:
        settings, class_count = self.card.settings, len(self.model.card.classes)
        blended = np.zeros((class_count, *cells.shape), np.float32)
        for box in plan_blocks(view.box, cells, settings):
            shared = box.overlap(cells)
            if not patch.valid[box.within(patch.box)].any():
                continue
            block = Block.of(*cut_block(patch, box, view.box, self.model.card.halo), self.card)
            components, *graph = block.inputs()
            logits = checked_logits(runtime, self.model, components, (1, class_count, *box.shape), graph)[0]
            logits *= blend_weights(box, view.box, settings.overlap)
            blended[:, *shared.within(cells)] += logits[:, *shared.within(box)]
        return blended

    def score_chips(self, runtime: Runtime, chips: np.ndarray) -> np.ndarray:
        raise ModelError(
            f"{self.model.source} is a graph model, which labels pixels and not chips. "
            "Map a cube with `geoinfer classify`, then score the map with `geoinfer assess`."
        )
