"""Changing a graph's precision without its training code: int8 to float, and float to half."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import geoinfer.runtimes.onnx_runtime  # noqa: F401  (switches telemetry off before ONNX Runtime loads)

# Sums of squares overflow half precision, and long sums stop growing in it.
_KEPT_FLOAT = ("ReduceL2", "ReduceSumSquare", "ScatterND")


def is_quantised(graph: onnx.ModelProto) -> bool:
    return any(node.op_type == "DequantizeLinear" for node in graph.graph.node)


def dequantise(graph: onnx.ModelProto) -> onnx.ModelProto:
    """The float graph that a QDQ graph approximates: its weights as they were rounded, and no more rounding.

    Each activation is still clipped to its range, because quantisers let that stand in for a ReLU.
    """
    constants = {tensor.name: tensor for tensor in graph.graph.initializer}
    nodes = []
    for node in graph.graph.node:
        name = node.output[0]
        if node.op_type == "QuantizeLinear":
            scale, zero = _scale_and_zero(node, constants)
            limits = np.iinfo(zero.dtype)
            for end, level in (("low", limits.min), ("high", limits.max)):
                constants[f"{name}.{end}"] = _tensor(
                    ((level - zero.astype(np.float32)) * scale), f"{name}.{end}"
                )
            node = helper.make_node("Clip", [node.input[0], f"{name}.low", f"{name}.high"], [name], node.name)
        elif node.op_type == "DequantizeLinear" and node.input[0] in constants:
            constants[name] = _tensor(_weights(node, constants), name)
            continue
        elif node.op_type == "DequantizeLinear":
            node = helper.make_node("Identity", node.input[:1], [name], node.name)
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in constants.items() if name in used]
    body = helper.make_graph(nodes, graph.graph.name, graph.graph.input, graph.graph.output, kept)
    return helper.make_model(
        body, opset_imports=graph.opset_import, ir_version=graph.ir_version, functions=graph.functions
    )


def to_half(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Half precision inside, float32 in and out."""
    from onnxruntime.quantization.onnx_model import ONNXModel
    from onnxruntime.transformers import float16

    blocked = [*float16.DEFAULT_OP_BLOCK_LIST, *_KEPT_FLOAT]
    half = ONNXModel(float16.convert_float_to_float16(graph, keep_io_types=True, op_block_list=blocked))
    # The converter adds its casts at the end, and TensorRT reads nodes in order.
    half.topological_sort()
    return half.model


def _weights(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]) -> np.ndarray:
    levels = numpy_helper.to_array(constants[node.input[0]]).astype(np.float32)
    scale, zero = _scale_and_zero(node, constants)
    if scale.size > 1:
        shape = [1] * levels.ndim
        shape[next((entry.i for entry in node.attribute if entry.name == "axis"), 1)] = -1
        scale, zero = scale.reshape(shape), zero.reshape(shape)
    return (levels - zero) * scale


def _scale_and_zero(
    node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]
) -> tuple[np.ndarray, np.ndarray]:
    scale, *zero = (numpy_helper.to_array(constants[name]).squeeze() for name in node.input[1:] if name)
    return scale, zero[0] if zero else np.zeros_like(scale, np.uint8)


def _tensor(values: np.ndarray, name: str) -> onnx.TensorProto:
    return numpy_helper.from_array(np.asarray(values, np.float32), name)
