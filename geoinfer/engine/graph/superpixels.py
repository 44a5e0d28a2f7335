"""Superpixels and their two graphs: equations 1 and 4 to 6 of RACB-CGCN, with no dense matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from skimage.segmentation import slic

from geoinfer.models.graph_card import GraphSettings

_SLIC_ITERATIONS = 5
_SMALLEST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Graph:
    """The superpixels of every size as the nodes of one graph, in which different sizes never meet.

    `segments` is shaped sizes x rows x columns, and holds each pixel's node. Nodes of one size share a
    number in `groups`. Pixels without data form a node with no edges, in a group of its own.
    """

    segments: np.ndarray
    groups: np.ndarray
    spectral: sparse.csr_array
    spatial: sparse.csr_array

    @classmethod
    def of(cls, discriminants: np.ndarray, valid: np.ndarray, settings: GraphSettings) -> Graph:
        """`discriminants` are shaped rows x columns x axes. Some pixel must be valid."""
        planes, real = [], []
        groups: list[int] = []
        for size in settings.superpixel_sizes:
            labels = np.where(valid, _segment(discriminants, size, settings.compactness), -1).ravel() + 1
            used = np.flatnonzero(np.bincount(labels))
            first = len(groups)
            planes.append(np.searchsorted(used, np.arange(used[-1] + 1))[labels].reshape(valid.shape) + first)
            real.append(first + np.flatnonzero(used))
            groups += np.where(used > 0, real[-1][0], first).tolist()
        segments = np.stack(planes)
        means = _means(segments, discriminants)
        alike = np.hstack([nodes[_nearest(means[nodes], settings.spectral_neighbours)] for nodes in real])
        weights = np.exp(-((means[alike[0]] - means[alike[1]]) ** 2).sum(axis=1) / (2 * settings.sigma**2))
        one_way = sparse.csr_array((weights, tuple(alike)), shape=(len(groups), len(groups)))
        # Keeping only mutual choices bounds every node's degree.
        spectral, spatial = one_way.minimum(one_way.T), _touching(segments, valid, len(groups))
        return cls(
            segments,
            np.array(groups),
            _normalised(spectral, settings.self_loop),
            _normalised(spatial, settings.self_loop),
        )


def edge_list(adjacency: sparse.sparray) -> tuple[np.ndarray, np.ndarray]:
    """Targets and sources shaped 2,E, and the weight of each edge."""
    edges = adjacency.tocoo()
    return np.stack(edges.coords).astype(np.int64), edges.data.astype(np.float32)


def _segment(image: np.ndarray, size: int, compactness: float) -> np.ndarray:
    # SLIC stretches its input to 0..1, which would let one odd pixel change what compactness means.
    return slic(
        image,
        n_segments=max(1, image[..., 0].size // size),
        compactness=compactness / max(float(np.ptp(image)), 1e-6),
        max_num_iter=_SLIC_ITERATIONS,
        min_size_factor=_SMALLEST_SHARE,
        convert2lab=False,
        start_label=0,
    )


def _means(segments: np.ndarray, image: np.ndarray) -> np.ndarray:
    nodes = segments.ravel()
    sums = [np.bincount(nodes, np.tile(axis, len(segments))) for axis in image.reshape(-1, image.shape[2]).T]
    return (np.stack(sums) / np.bincount(nodes)).T


def _nearest(points: np.ndarray, count: int) -> np.ndarray:
    """Pairs shaped 2,E of each point and its `count` nearest others."""
    others = KDTree(points).query(points, min(count + 1, len(points)))[1].reshape(len(points), -1)
    pairs = np.stack([np.repeat(np.arange(len(points)), others.shape[1]), others.ravel()])
    return pairs[:, pairs[0] != pairs[1]]


def _touching(segments: np.ndarray, valid: np.ndarray, count: int) -> sparse.csr_array:
    pairs = []
    for first, second in ((np.s_[..., 1:, :], np.s_[..., :-1, :]), (np.s_[..., 1:], np.s_[..., :-1])):
        border = (segments[first] != segments[second]) & valid[first] & valid[second]
        pairs.append([segments[first][border], segments[second][border]])
    ends = np.hstack(pairs)
    borders = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(count, count))
    return (borders + borders.T).sign()


def _normalised(adjacency: sparse.csr_array, self_loop: float) -> sparse.csr_array:
    looped = adjacency + self_loop * sparse.eye_array(adjacency.shape[0])
    scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ looped @ scale, dtype=np.float32)
