"""Random inputs of the shape that a model takes, for comparing two ways of running it."""

import numpy as np

from geoinfer.models.card import ModelCard

DENSE_CORE = 64
GRAPH_SIDE = 48
_GRAINS = (1, 4, 16, 64)


def patchwork(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Noise of deviation 1, shaped N,C,H,W, in patches of several sizes: white noise averages out to grey."""
    *leading, height, width = shape
    noise = np.zeros(shape, np.float32)
    for grain in _GRAINS:
        patches = rng.standard_normal((*leading, -(-height // grain), -(-width // grain)), np.float32)
        noise += patches.repeat(grain, -2).repeat(grain, -1)[..., :height, :width]
    return noise / len(_GRAINS) ** 0.5


def probe_inputs(card: ModelCard, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The inputs of one call: `count` windows or tiles, or a graph model's one block."""
    if card.graph:
        from geoinfer.engine.graph.blocks import Block  # SciPy and scikit-image load slowly

        side = GRAPH_SIDE + 2 * card.halo
        components = patchwork((card.graph.spectra.component_count, side, side), rng)
        return Block.of(components, np.ones((GRAPH_SIDE, GRAPH_SIDE), bool), card.graph).inputs()
    core = min(DENSE_CORE, card.block or DENSE_CORE)
    side = card.window or core + -core % card.alignment + 2 * card.halo
    return (np.abs(0.2 + 0.08 * patchwork((count, len(card.bands), side, side), rng)),)
