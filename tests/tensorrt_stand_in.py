"""The calls of TensorRT and CUDA that geoinfer makes, answered by the CPU.

It tests geoinfer's side: shapes, buffers, threads, the cache and fallbacks. It says nothing about a GPU.
"""

import ctypes
import enum
import json
import math
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import onnx

from geoinfer.runtimes.onnx_runtime import CpuRuntime


class Status(enum.IntEnum):
    cudaSuccess = 0
    cudaErrorMemoryAllocation = 2


class StandIn:
    """`spoil` is applied to every result, and `built` holds the graph of each engine that was built."""

    def __init__(self):
        self.built, self.memory, self.full = [], {}, False
        self.spoil = lambda logits, graph: logits

    def modules(self):
        tensorrt = _module(
            "tensorrt",
            __version__="11.0",
            Logger=type("Logger", (), {"ERROR": 1, "__init__": lambda self, severity: None}),
            Builder=self._builder,
            OnnxParser=_Parser,
            Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=self._engine),
            Dims=list,
            BuilderFlag=SimpleNamespace(TF32=1),
            TensorIOMode=SimpleNamespace(INPUT="in", OUTPUT="out"),
        )
        runtime = _module(
            "cuda.bindings.runtime",
            cudaError_t=Status,
            cudaMemcpyKind=SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2),
            cudaStreamNonBlocking=1,
            cudaStreamCreateWithFlags=lambda flags: (Status.cudaSuccess, 1),
            cudaMalloc=self._allocate,
            cudaMallocHost=self._allocate,
            cudaMemcpyAsync=self._copy,
            **dict.fromkeys(
                ("cudaFree", "cudaFreeHost", "cudaStreamDestroy", "cudaStreamSynchronize"),
                lambda handle: (Status.cudaSuccess,),
            ),
        )
        return {"tensorrt": tensorrt, "cuda.bindings": _module("cuda.bindings", runtime=runtime)}

    def _allocate(self, size):
        if self.full:
            return Status.cudaErrorMemoryAllocation, None
        room = np.empty(size, np.uint8)
        self.memory[room.ctypes.data] = room
        return Status.cudaSuccess, room.ctypes.data

    def _copy(self, target, source, size, kind, stream):
        assert size <= min(self.memory[target].size, self.memory[source].size)
        ctypes.memmove(target, source, size)
        return (Status.cudaSuccess,)

    def _builder(self, logger):
        profile = SimpleNamespace(set_shape=lambda name, *shapes: setattr(profile, "shapes", shapes))

        def build(network, config):
            self.built.append(onnx.load_from_string(network.graph))
            return json.dumps(profile.shapes).encode() + b"\n" + network.graph

        return SimpleNamespace(
            create_network=lambda: SimpleNamespace(get_input=lambda index: SimpleNamespace(name="in")),
            create_optimization_profile=lambda: profile,
            create_builder_config=lambda: SimpleNamespace(add_optimization_profile=id, clear_flag=id),
            build_serialized_network=build,
        )

    def _engine(self, engine):
        return SimpleNamespace(
            num_io_tensors=2,
            get_tensor_name=("in", "out").__getitem__,
            get_tensor_mode=str,
            create_execution_context=lambda: _Context(self, *engine.split(b"\n", 1)),
        )


class _Parser:
    num_errors = 1

    def __init__(self, network, logger):
        self._network = network

    def parse(self, graph):
        self._network.graph = graph
        # Strongly typed networks take well-formed graphs only, and no uint8 quantisation.
        onnx.checker.check_model(graph, full_check=True)
        return all(node.op_type != "QuantizeLinear" for node in onnx.load_from_string(graph).graph.node)

    def get_error(self, index):
        return SimpleNamespace(desc=lambda: "asymmetric quantisation")


class _Context:
    def __init__(self, gpu, shapes, graph):
        self._gpu, self._graph, self._addresses = gpu, graph, {}
        self._smallest, _, self._largest = json.loads(shapes)
        self._runtime = CpuRuntime(graph, "engine")
        self._outputs = {}

    def set_input_shape(self, name, shape):
        self._shape = shape
        return bool(np.all((np.array(self._smallest) <= shape) & (np.array(self._largest) >= shape)))

    def get_tensor_shape(self, name):
        if self._shape[1:] not in self._outputs:
            self._outputs[self._shape[1:]] = self._runtime.run(np.ones((1, *self._shape[1:]), "f4")).shape[1:]
        return self._shape[0], *self._outputs[self._shape[1:]]

    def set_tensor_address(self, name, address):
        self._addresses[name] = self._gpu.memory[address].view(np.float32)
        return True

    def execute_async_v3(self, stream):
        logits = self._runtime.run(self._addresses["in"][: math.prod(self._shape)].reshape(self._shape))
        self._addresses["out"][: logits.size] = self._gpu.spoil(logits, self._graph).ravel()
        return True


def _module(name, **members):
    module = ModuleType(name)
    module.__dict__.update(members, __spec__=ModuleSpec(name, None))
    return module
