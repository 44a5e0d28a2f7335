"""Float graphs become int8 graphs for the CPU, or fp16 graphs for GPUs."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from geoinfer.errors import ModelError
from geoinfer.runtimes.onnx_runtime import FAILURES
from geoinfer.runtimes.pieces import full_batches
from geoinfer.runtimes.precision import to_half
from geoinfer_export.samples import Samples

_FAILURES: tuple[type[Exception], ...] = (*FAILURES, RuntimeError, onnx.shape_inference.InferenceError)
WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
ERRORS_ONLY = 3


class Spared(NamedTuple):
    """How many layers stay float at each end of a network. The ends lose most by rounding."""

    first: int = 0
    last: int = 0


class _Feeds(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[onnx.ValueInfoProto], samples: Samples) -> None:
        calls, fixed_batch = samples.calls, inputs[0].type.tensor_type.shape.dim[0].dim_value
        if fixed_batch and len(inputs) == 1:
            calls = [(part,) for (batch,) in calls for part in full_batches(batch, fixed_batch)]
        names = [entry.name for entry in inputs]
        self._feeds = (dict(zip(names, call, strict=True)) for call in calls)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def halve(graph: onnx.ModelProto) -> onnx.ModelProto:
    """In fp16, rounded only once all that is constant has been worked out."""
    with _worded_failures():
        return to_half(_folded(graph))


def quantise(graph: onnx.ModelProto, samples: Samples) -> onnx.ModelProto:
    """Every layer in int8."""
    return next(int8_forms(graph, samples, Spared()))[0]


def int8_forms(
    graph: onnx.ModelProto, samples: Samples, fastest: Spared
) -> Iterator[tuple[onnx.ModelProto, Spared]]:
    """From the fastest to the most faithful: QDQ, with uint8 activations whose ranges come from `samples`."""
    with tempfile.TemporaryDirectory() as folder, _worded_failures():
        prepared, result = Path(folder, "prepared.onnx"), Path(folder, "int8.onnx")
        # Without folding first, the int8 graph is slower than the float one.
        graph = _folded(graph)
        depths = _name_nodes(graph)
        onnx.save(graph, prepared)
        deepest = max(depths.values())
        choices = fastest, Spared(1, 1), Spared(max(1, deepest // 3), max(1, deepest // 4))
        for spared in [choice for choice in dict.fromkeys(choices) if sum(choice) < deepest] or [Spared()]:
            layers = range(spared.first + 1 if spared.first else 0, deepest - spared.last + 1)
            # The sums over a graph model's edges are too uneven for eight bits.
            only_weighted = len(graph.graph.input) > 1 or spared.first > 1
            with _quiet_root_logger():
                quantization.quantize_static(
                    prepared,
                    result,
                    _Feeds(graph.graph.input, samples),
                    quant_format=quantization.QuantFormat.QDQ,
                    per_channel=True,
                    # Processors without VNNI add pairs of products in 16 bits, which 8-bit weights overflow.
                    reduce_range=True,
                    activation_type=quantization.QuantType.QUInt8,
                    weight_type=quantization.QuantType.QInt8,
                    nodes_to_exclude=[
                        name
                        for name, depth in depths.items()
                        if _stays_float(name, depth, layers, only_weighted)
                    ],
                    # The mean of the batches' extremes: one glint should not coarsen every other pixel.
                    extra_options={"CalibMovingAverage": True},
                )
            yield onnx.load(result), spared


def _folded(graph: onnx.ModelProto) -> onnx.ModelProto:
    """With batch normalisations merged into their layers, and weights that the graph computes computed."""
    onnxruntime.set_default_logger_severity(ERRORS_ONLY)
    with tempfile.TemporaryDirectory() as folder:
        plain, folded = Path(folder, "plain.onnx"), Path(folder, "folded.onnx")
        onnx.save(graph, plain)
        quantization.quant_pre_process(plain, folded, skip_symbolic_shape=True)
        return onnx.load(folded)


def _stays_float(name: str, depth: int, layers: range, only_weighted: bool) -> bool:
    operator = name.partition("_")[0]
    # Before the normalisation, bands differ too much to share one range.
    is_delicate = operator.endswith("Normalization") or (depth == 0 and operator in ("Add", "Mul"))
    return depth not in layers or is_delicate or (only_weighted and operator not in (*WEIGHTED, "Relu"))


def _name_nodes(graph: onnx.ModelProto) -> dict[str, int]:
    """Give each node a name of its own. Returns, by name, the layers on the longest way up to it."""
    depths = {}
    behind: dict[str, int] = {}
    for number, node in enumerate(graph.graph.node):
        node.name = f"{node.op_type}_{number}"
        depth = max((behind.get(name, 0) for name in node.input), default=0) + (node.op_type in WEIGHTED)
        depths[node.name] = depth
        behind |= dict.fromkeys(node.output, depth)
    return depths


@contextmanager
def _worded_failures() -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise ModelError(f"ONNX Runtime cannot convert this network ({error}). Export it as fp32.") from error


@contextmanager
def _quiet_root_logger() -> Iterator[None]:
    """The quantiser's advice is for its own callers. With no handler, logging would install one for good."""
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
