"""A torch module and its card become one model file."""

from __future__ import annotations

import copy
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from geoinfer.models.card import CARD_KEY, ModelCard
from geoinfer.outputs import staged
from geoinfer_export.parity import check_parity
from geoinfer_export.quantise import quantise

INPUT = "reflectance"
OPSET = 18


def write_model(module: torch.nn.Module, card: ModelCard, path: Path, samples: NDArray[np.float32]) -> float:
    """Store `module`, which maps reflectance to logits, at the card's precision.

    `samples` are N,C,H,W inputs that stand for real use: they set the ranges of an int8 model, and
    the file is only written if it answers them as the module does. Returns the share that agree.
    """
    if card.precision == "fp16":
        raise ValueError("write_model writes fp32 and int8 models")
    module = copy.deepcopy(module).cpu().float().eval()
    with tempfile.TemporaryDirectory() as folder:
        graph = trace(module, card, samples)
        if card.precision == "int8":
            graph = quantise(graph, samples, Path(folder))
    onnx.helper.set_model_props(graph, {CARD_KEY: card.model_dump_json()})
    agreement = check_parity(module, graph, card, samples)
    with staged(path, overwrite=True) as partial:
        partial.write_bytes(graph.SerializeToString())
    return agreement


def trace(module: torch.nn.Module, card: ModelCard, samples: NDArray[np.float32]) -> onnx.ModelProto:
    """The float graph, for any batch size and, if the model is dense, any tile size."""
    free = (0, 2, 3) if card.kind == "dense" else (0,)
    # A batch of one would be taken for a constant.
    example = torch.from_numpy(samples[[0, -1]])
    return trace_inputs(module, {INPUT: example}, [free])


def trace_inputs(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], free_axes: Sequence[Sequence[int]]
) -> onnx.ModelProto:
    """The float graph for named inputs, each of any length along its free axes."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["logits"],
            dynamic_shapes=tuple(dict.fromkeys(free, torch.export.Dim.DYNAMIC) for free in free_axes),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    # The exporter notes stack traces, with the paths of the machine that ran it.
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.initializer):
        del part.metadata_props[:]
    return graph
