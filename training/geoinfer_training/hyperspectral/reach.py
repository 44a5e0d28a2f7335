"""The part of the graphs from which messages reach some labels. It bounds a step on a cube of any size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geoinfer.models.graph_card import GraphCard
from geoinfer_training.hyperspectral.cube import LabelledCube


@dataclass(frozen=True, eq=False)
class Reach:
    """`nodes` holds each label's node for each size. `members` has each node's rows of `cube.pixels`."""

    nodes: np.ndarray
    groups: np.ndarray
    spectral: sparse.csr_array
    spatial: sparse.csr_array
    members: sparse.csr_array

    @classmethod
    def of(cls, cube: LabelledCube, card: GraphCard, chosen: np.ndarray) -> Reach:
        """For chosen labels, in ascending order."""
        owners, firsts = np.unique(cube.owners[chosen], return_index=True)
        parts = [
            cls._of_block(cube, card, owner, labels)
            for owner, labels in zip(owners, np.split(chosen, firsts[1:]), strict=True)
        ]
        sizes = [len(part.groups) for part in parts]
        placed = list(zip(parts, np.cumsum(sizes) - sizes, strict=True))
        return cls(
            np.hstack([part.nodes + first for part, first in placed]),
            np.hstack([part.groups + first for part, first in placed]),
            sparse.block_diag([part.spectral for part in parts], "csr"),
            sparse.block_diag([part.spatial for part in parts], "csr"),
            sparse.vstack([part.members for part in parts], "csr"),
        )

    @classmethod
    def _of_block(cls, cube: LabelledCube, card: GraphCard, index: int, labels: np.ndarray) -> Reach:
        graph = cube.block(index, card).graph
        rows = np.broadcast_to(cube.block_rows(index), graph.segments.shape).ravel()
        members = sparse.csr_array(
            (np.ones(len(rows), bool), (graph.segments.ravel(), rows)), (len(graph.groups), len(cube.pixels))
        )
        nodes = graph.segments[:, *(cube.places[labels] - cube.blocks[index].box[:2]).T]
        return cls(nodes, graph.groups, graph.spectral, graph.spatial, members).around(nodes)

    def around(self, nodes: np.ndarray) -> Reach:
        """What `nodes` hear: their neighbours in space, and the spectral neighbours of those."""
        targets = np.unique(nodes)
        near = np.unique(self.spatial[targets].indices)
        kept = np.unique(self.spectral[near].indices)

        def cut(adjacency: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
            edges = adjacency[rows].tocoo()
            ends = np.searchsorted(kept, rows)[edges.row], np.searchsorted(kept, edges.col)
            return sparse.csr_array((edges.data, ends), (len(kept), len(kept)))

        return Reach(
            np.searchsorted(kept, nodes),
            np.unique(self.groups[kept], return_inverse=True)[1],
            cut(self.spectral, near),
            cut(self.spatial, targets),
            self.members[kept],
        )

    def sample(self, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The rows of up to `most` pixels from all over each superpixel, and their nodes."""
        sizes = np.diff(self.members.indptr)
        counts = np.minimum(sizes, most)
        nodes = np.repeat(np.arange(len(sizes)), counts)
        turns = np.arange(len(nodes)) - (np.cumsum(counts) - counts)[nodes]
        picks = (turns * sizes[nodes] + rng.integers(sizes[nodes])) // counts[nodes]
        return self.members.indices[self.members.indptr[nodes] + picks], nodes
