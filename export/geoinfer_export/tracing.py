"""A torch module becomes a float ONNX graph."""

import logging
import warnings
from collections.abc import Sequence

import onnx
import torch

OPSET = 18


def trace(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], free_axes: Sequence[Sequence[int]]
) -> onnx.ModelProto:
    """The graph for named inputs, each of any length along its free axes."""
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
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
    return program.model_proto
