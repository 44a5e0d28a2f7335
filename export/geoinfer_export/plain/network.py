"""A graph with one input and one output, and the steps that can be put before and after it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from geoinfer.runtimes.onnx_runtime import OnnxRuntime

Shape = tuple[int | None, ...]


class Network:
    """Steps change the graph in place: weights are too large to copy for each."""

    def __init__(self, graph: onnx.ModelProto) -> None:
        self.graph, self.body = graph, graph.graph

    def copy(self) -> Network:
        graph = onnx.ModelProto()
        graph.CopyFrom(self.graph)
        return Network(graph)

    @property
    def shape(self) -> Shape:
        """Of the input. None is a free axis."""
        axes = self.body.input[0].type.tensor_type.shape.dim
        return tuple(axis.dim_value if axis.dim_value > 0 else None for axis in axes)

    @cached_property
    def runtime(self) -> OnnxRuntime:
        """Of the graph as it is now. It raises ONNX Runtime's own errors."""
        return OnnxRuntime(self.graph.SerializeToString(), self.body.name, ["CPUExecutionProvider"])

    def declare(self, shape: Shape, rank: int | None = None) -> None:
        """Say what the graph takes. Its output is of any shape, or of any with `rank` axes."""
        axes = [length or letter for length, letter in zip(shape, "nchw", strict=True)]
        self._replace(self.body.input[0], axes)
        self._replace(self.body.output[0], None if rank is None else [None] * rank)

    def before(self, operator: str, *constants: np.ndarray, **attributes: Any) -> None:
        entry = self.body.input[0]
        inner, entry.name = entry.name, f"geoinfer.input{len(self.body.node)}"
        self.body.node.insert(0, self._node(operator, entry.name, constants, inner, attributes))

    def after(self, operator: str, *constants: np.ndarray | None, **attributes: Any) -> None:
        entry = self.body.output[0]
        inner, entry.name = entry.name, f"geoinfer.output{len(self.body.node)}"
        self.body.node.append(self._node(operator, inner, constants, entry.name, attributes))
        self._replace(entry, None)

    def constant(self, values: np.ndarray) -> str:
        self.body.initializer.append(
            numpy_helper.from_array(values, f"geoinfer.constant{len(self.body.initializer)}")
        )
        return self.body.initializer[-1].name

    def _node(
        self, operator: str, source: str, constants: tuple, target: str, attributes: dict[str, Any]
    ) -> onnx.NodeProto:
        self.__dict__.pop("runtime", None)
        names = ["" if values is None else self.constant(values) for values in constants]
        return helper.make_node(operator, [source, *names], [target], **attributes)

    def _replace(self, entry: onnx.ValueInfoProto, axes: list | None) -> None:
        self.__dict__.pop("runtime", None)
        entry.CopyFrom(helper.make_tensor_value_info(entry.name, onnx.TensorProto.FLOAT, axes))
