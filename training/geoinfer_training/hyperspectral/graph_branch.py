"""The GCN branch, on lists of edges. Sums over pixels and edges are float32 whatever the autocast."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoinfer_training.hyperspectral.settings import ReliabilitySettings

# Well above the rounding error of a variance, so that a flat area stays reliable.
EPSILON = 1e-4


class Links(NamedTuple):
    """The nodes' groups and both normalised graphs. Edges are targets and sources, shaped 2,E."""

    groups: Tensor
    spectral_edges: Tensor
    spectral_weights: Tensor
    spatial_edges: Tensor
    spatial_weights: Tensor


class GraphBranch(nn.Module):
    def __init__(self, width: int, settings: ReliabilitySettings) -> None:
        super().__init__()
        self.settings = settings
        self.correction = nn.Sequential(nn.Linear(width, 16), nn.LeakyReLU(), nn.Linear(16, 1))
        self.spectral, self.spatial = GatedGraphLayer(width), GatedGraphLayer(width)

    def forward(self, pixels: Tensor, segments: Tensor, links: Links) -> Tensor:
        """Features for each node, from those of P pixels and their nodes shaped sizes x P."""
        nodes, errors = pool(pixels.float(), segments, links.groups.shape[0])
        trust = self.reliability(nodes, errors, links.groups)
        for layer, edges, weights in (
            (self.spectral, links.spectral_edges, links.spectral_weights),
            (self.spatial, links.spatial_edges, links.spatial_weights),
        ):  # equation 11
            nodes = layer(nodes, edges, reweigh(edges, weights, trust, self.settings.mix))
        return nodes

    def reliability(self, nodes: Tensor, errors: Tensor, groups: Tensor) -> Tensor:
        """Equations 12 to 14."""
        settings, count = self.settings, groups.shape[0]
        totals = _sum_into(torch.cat([errors, torch.ones_like(errors)], 1), groups, count)[groups]
        relative = errors / (totals[:, :1] / totals[:, 1:] + EPSILON)
        prior = settings.floor + (1 - settings.floor) * torch.exp(-settings.sensitivity * relative)
        return (prior + settings.max_correction * self.correction(nodes).float().tanh()).clamp(0, 1)


class GatedGraphLayer(nn.Module):
    """Equations 7 to 10."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.parts = [2 * width, width, width]
        self.expand = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width))
        self.message = nn.Linear(width, width)
        self.merge = nn.Linear(2 * width, width)

    def forward(self, nodes: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
        gate, kept, sent = self.expand(nodes).split(self.parts, 1)
        messages = self.message(sent).float().index_select(0, edges[1]) * weights
        received = functional.leaky_relu(_sum_into(messages, edges[0], nodes.shape[0]))
        return nodes + self.merge(functional.gelu(gate) * torch.cat([kept, received.to(kept.dtype)], 1))


def pool(pixels: Tensor, segments: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Equation 2, and each node's reconstruction error v, which is the variance of its pixels."""
    squares = pixels.square().mean(1, keepdim=True)
    terms = torch.cat([pixels, squares, torch.ones_like(squares)], 1)
    sums = torch.stack([_sum_into(terms, nodes, count) for nodes in segments]).sum(0)
    means = sums[:, :-1] / sums[:, -1:]
    return means[:, :-1], (means[:, -1:] - means[:, :-1].square().mean(1, keepdim=True)).clamp(min=0)


def reweigh(edges: Tensor, weights: Tensor, trust: Tensor, mix: float) -> Tensor:
    """Equation 15 and the mix after it, shaped E,1. Reliable sources gain, and each row keeps its sum."""
    plain = weights[:, None]
    trusted = plain * trust.index_select(0, edges[1])
    rows = _sum_into(torch.cat([plain, trusted], 1), edges[0], trust.shape[0]).index_select(0, edges[0])
    return (1 - mix) * plain + mix * trusted * rows[:, :1] / (rows[:, 1:] + EPSILON)


def _sum_into(rows: Tensor, places: Tensor, count: int) -> Tensor:
    return rows.new_zeros(count, rows.shape[1]).index_add(0, places, rows)
