"""Overlapping blocks that depend on the scene's size alone, and what a model is given for one."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from geoinfer.engine.graph.superpixels import Graph, edge_list
from geoinfer.engine.mirroring import mirror_edges, mirror_into_gaps
from geoinfer.engine.view import Patch
from geoinfer.grid import Box
from geoinfer.models.graph_card import GraphCard, GraphSettings

INPUTS = (
    "components",
    "segments",
    "groups",
    "spectral_edges",
    "spectral_weights",
    "spatial_edges",
    "spatial_weights",
)


def plan_blocks(extent: Box, wanted: Box, settings: GraphSettings) -> list[Box]:
    """The blocks of `extent` that meet `wanted`. They are of even size, so none is a sliver."""
    rows = _spans(extent.bottom, wanted.top, wanted.bottom, settings)
    columns = _spans(extent.right, wanted.left, wanted.right, settings)
    return [Box(top, left, bottom, right) for (top, bottom), (left, right) in product(rows, columns)]


def blend_weights(block: Box, extent: Box, overlap: int) -> np.ndarray:
    """A block fades out as its neighbour fades in, so that every pixel's weights sum to 1."""

    def ramp(start: int, stop: int, length: int) -> np.ndarray:
        rising = np.minimum((np.arange(stop - start, dtype=np.float32) + 0.5) / overlap, 1)
        return rising ** (start > 0) * rising[::-1] ** (stop < length)

    return np.outer(ramp(block.top, block.bottom, extent.bottom), ramp(block.left, block.right, extent.right))


def block_core(block: Box, extent: Box, overlap: int) -> Box:
    """Where a block weighs more than its neighbours. The cores cover the extent once."""
    inner = block.grow(-overlap // 2)
    return Box(
        *(edge if edge == end else moved for edge, end, moved in zip(block, extent, inner, strict=True))
    )


def cut_block(patch: Patch, block: Box, extent: Box, halo: int) -> tuple[np.ndarray, np.ndarray]:
    """A block's components with their halo, mirrored beyond the data, and where the block has data."""
    held = block.grow(halo).overlap(extent)
    values, valid = patch.values[:, *held.within(patch.box)].copy(), patch.valid[held.within(patch.box)]
    if not valid.all():
        mirror_into_gaps(values, valid, halo)
    return mirror_edges(values, held, block.grow(halo)), valid[block.within(held)]


@dataclass(frozen=True, eq=False)
class Block:
    """`components` are shaped C,H,W and have a halo all round; the graph covers the pixels inside it."""

    components: np.ndarray
    graph: Graph

    @classmethod
    def of(cls, components: np.ndarray, valid: np.ndarray, card: GraphCard) -> Block:
        """From what `cut_block` gives, if that has some data."""
        box = Box(0, 0, *valid.shape)
        inside = components[:, *box.within(box.grow((components.shape[1] - box.bottom) // 2))]
        discriminants = np.tensordot(inside, np.array(card.discriminants, np.float32), (0, 0))
        return cls(components, Graph.of(discriminants, valid, card.settings))

    def inputs(self) -> tuple[np.ndarray, ...]:
        """In the order of INPUTS."""
        graph = self.graph
        indices = (array.astype(np.int64) for array in (graph.segments, graph.groups))
        return self.components[None], *indices, *edge_list(graph.spectral), *edge_list(graph.spatial)


def _spans(length: int, start: int, stop: int, settings: GraphSettings) -> list[tuple[int, int]]:
    free = length - settings.overlap
    count = max(1, -(-free // (settings.block - settings.overlap)))
    edges = (index * free // count for index in range(count + 1))
    spans = ((low, high + settings.overlap) for low, high in pairwise(edges))
    return [(low, high) for low, high in spans if low < stop and high > start]
