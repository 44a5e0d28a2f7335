"""A graph network and its card become a run's model file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from geoinfer.engine.graph.blocks import INPUTS
from geoinfer.models.card import ModelCard
from geoinfer_export.models import write_traced
from geoinfer_export.samples import Samples
from geoinfer_export.tracing import trace

_FREE_AXES = ((2, 3), (1, 2), (0,), (1,), (0,), (1,), (0,))


def write_graph_model(module: torch.nn.Module, card: ModelCard, path: Path, blocks: Samples) -> float:
    """Store `module` if the file answers real `blocks` as it does. Gives the share of pixels that agree."""
    graph = trace(module, dict(zip(INPUTS, _example(blocks.calls[0], card.halo), strict=True)), _FREE_AXES)
    return write_traced(module, graph, card, path, blocks, Samples())


def _example(block: Sequence[np.ndarray], halo: int) -> list[torch.Tensor]:
    """Inputs whose free lengths all differ: a real block's might be 1, or equal, and be taken for fixed."""
    height, width, nodes, spectral, spatial = 13, 17, 29, 31, 37
    shapes = [
        (*block[0].shape[:2], height + 2 * halo, width + 2 * halo),
        (len(block[1]), height, width),
        (nodes,),
        (2, spectral),
        (spectral,),
        (2, spatial),
        (spatial,),
    ]
    return [torch.from_numpy(np.zeros(shape, real.dtype)) for shape, real in zip(shapes, block, strict=True)]
