"""Reading an ONNX file as any exporter writes it."""

from pathlib import Path

import onnx
import onnx.version_converter
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from geoinfer.errors import ModelError
from geoinfer.models.model import MAX_MODEL_BYTES

# The first in which weights can be quantised by channel, and axes are inputs.
OLDEST_OPSET = 13


def read_graph(path: Path) -> onnx.ModelProto:
    """With its weights, even those in other files. onnx reads none from outside the model's folder."""
    try:
        _check_size(path, path.stat().st_size)
        graph = onnx.load_from_string(path.read_bytes())
    except OSError as error:
        raise ModelError(
            f"Cannot read {path}: {error.strerror}. Give a run folder or an .onnx file."
        ) from error
    except DecodeError:
        graph = onnx.ModelProto()
    if not (graph.graph.node and graph.graph.input and graph.graph.output):
        raise ModelError(
            f"{path} is not an ONNX model, or is cut short. "
            "Write PyTorch weights as ONNX first, with torch.onnx.export."
        )
    try:
        outside = filter(external_data_helper.uses_external_data, graph.graph.initializer)
        _check_size(
            path, sum(external_data_helper.ExternalDataInfo(tensor).length or 0 for tensor in outside)
        )
        onnx.load_external_data_for_model(graph, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(
            f"{path} keeps its weights in another file, which cannot be used ({error}). "
            "Put that file itself, whole and not a link, in the model's folder."
        ) from error
    return graph


def tidied(graph: onnx.ModelProto, path: Path) -> onnx.ModelProto:
    """One input, the first output, every constant an initializer, and no notes of inner shapes."""
    opset = max((entry.version for entry in graph.opset_import if entry.domain in ("", "ai.onnx")), default=0)
    if opset < OLDEST_OPSET:
        try:
            graph = onnx.version_converter.convert_version(graph, OLDEST_OPSET)
        except (
            RuntimeError,
            onnx.version_converter.ConvertError,
            onnx.shape_inference.InferenceError,
        ) as error:
            raise ModelError(
                f"{path} uses opset {opset} and cannot be updated ({error}). "
                f"Export it again with opset {OLDEST_OPSET} or later."
            ) from error
    # Before this, initializers had to be inputs too.
    graph.ir_version = max(graph.ir_version, onnx.IR_VERSION_2020_5_8)
    body = graph.graph
    for index, node in reversed(list(enumerate(body.node))):
        if node.op_type == "Constant" and node.attribute and node.attribute[0].name == "value":
            body.initializer.append(node.attribute[0].t)
            body.initializer[-1].name = node.output[0]
            del body.node[index]
    constants = {tensor.name for tensor in body.initializer}
    inputs = [entry for entry in body.input if entry.name not in constants]
    if len(inputs) != 1:
        names = ", ".join(entry.name for entry in inputs)
        raise ModelError(
            f"{path} takes {len(inputs)} inputs ({names}). Export it with the image as its only one."
        )
    del body.input[:], body.output[1:], body.value_info[:]
    body.input.extend(inputs)
    for entry in (*body.input, *body.output):
        kind = entry.type.tensor_type.elem_type
        if kind != onnx.TensorProto.FLOAT:
            raise ModelError(
                f"{path} has {onnx.TensorProto.DataType.Name(kind).lower()} values in {entry.name!r}. Export "
                "the network in float32, with scores for each class as its output, before any argmax."
            )
    return graph


def _check_size(path: Path, size: int) -> None:
    if size >= MAX_MODEL_BYTES:
        raise ModelError(
            f"{path} is larger than 2 GiB, the most that a model file can be. Use a smaller network."
        )
