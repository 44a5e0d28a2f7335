"""A graph network and its card become one model file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from geoinfer.engine.graph.blocks import INPUTS
from geoinfer.models.card import CARD_KEY, ModelCard
from geoinfer.outputs import staged
from geoinfer.runtimes.onnx_runtime import CpuRuntime
from geoinfer_export.models import trace_inputs
from geoinfer_export.parity import compare_scores

_FREE_AXES = ((2, 3), (1, 2), (0,), (1,), (0,), (1,), (0,))


def write_graph_model(
    module: torch.nn.Module, card: ModelCard, path: Path, block: Sequence[np.ndarray]
) -> float:
    """Store `module` if the file answers a real `block` as it does. Gives the share of pixels that agree."""
    inputs = dict(zip(INPUTS, _example(block, card.halo), strict=True))
    graph = trace_inputs(module, inputs, _FREE_AXES)
    onnx.helper.set_model_props(graph, {CARD_KEY: card.model_dump_json()})
    content = graph.SerializeToString()
    with torch.no_grad():
        wanted = module(*map(torch.from_numpy, block))
    agreement = compare_scores(wanted, torch.from_numpy(CpuRuntime(content, card.name).run(*block)), card)
    with staged(path, overwrite=True) as partial:
        partial.write_bytes(content)
    return agreement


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
