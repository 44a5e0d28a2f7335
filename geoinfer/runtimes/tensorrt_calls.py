"""Every call into TensorRT 11 and the CUDA runtime. Both report failure by what they return."""

import ctypes
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorrt
from cuda.bindings import runtime as cuda

from geoinfer.errors import DeviceError

VERSION = tensorrt.__version__

_LOGGER = tensorrt.Logger(tensorrt.Logger.ERROR)
_REMEDY = "Check the GPU's free memory with `nvidia-smi`, or use --device cuda."


def build_engine(graph: bytes, shapes: Sequence[tuple[int, ...]]) -> bytes:
    """For the smallest, usual and largest input. The graph's own types set the precision."""
    builder = _start(tensorrt.Builder)
    network = builder.create_network()
    parser = tensorrt.OnnxParser(network, _LOGGER)
    if not parser.parse(graph):
        causes = "; ".join(parser.get_error(index).desc() for index in range(min(parser.num_errors, 3)))
        raise DeviceError(f"TensorRT does not accept its graph ({causes}). Use --device cuda.")
    profile = builder.create_optimization_profile()
    profile.set_shape(network.get_input(0).name, *map(tensorrt.Dims, shapes))
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    # An fp32 model keeps its precision.
    config.clear_flag(tensorrt.BuilderFlag.TF32)
    return bytes(_sure(builder.build_serialized_network(network, config), "build an engine"))


class Lane:
    """An engine with a stream and buffers of its own, made once. One thread uses it at a time."""

    def __init__(self, engine: bytes, largest: tuple[int, ...]) -> None:
        # Each must outlive the next.
        self._runtime = _start(tensorrt.Runtime)
        self._engine = _sure(self._runtime.deserialize_cuda_engine(engine), "load its engine")
        self._context = _sure(self._engine.create_execution_context(), "make an execution context")
        names = map(self._engine.get_tensor_name, range(self._engine.num_io_tensors))
        by_mode = {self._engine.get_tensor_mode(name): name for name in names}
        self._input, self._output = (
            by_mode[tensorrt.TensorIOMode.INPUT],
            by_mode[tensorrt.TensorIOMode.OUTPUT],
        )
        self._stream = _cuda(cuda.cudaStreamCreateWithFlags, cuda.cudaStreamNonBlocking)
        weakref.finalize(self, cuda.cudaStreamDestroy, self._stream)
        self._pixels, self._logits = _Buffer(largest), _Buffer(self._set_shape(largest))
        for name, buffer in ((self._input, self._pixels), (self._output, self._logits)):
            _sure(self._context.set_tensor_address(name, buffer.on_device), f"bind {name}")

    def run(self, batch: np.ndarray) -> np.ndarray:
        logits, kinds = self._logits.view(self._set_shape(batch.shape)), cuda.cudaMemcpyKind
        pixels = self._pixels.view(batch.shape)
        pixels[...] = batch
        self._copy(self._pixels.on_device, self._pixels.on_host, pixels.nbytes, kinds.cudaMemcpyHostToDevice)
        _sure(self._context.execute_async_v3(int(self._stream)), "run its engine")
        self._copy(self._logits.on_host, self._logits.on_device, logits.nbytes, kinds.cudaMemcpyDeviceToHost)
        _cuda(cuda.cudaStreamSynchronize, self._stream)
        return logits.copy()

    def _set_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Gives the shape of the logits."""
        _sure(self._context.set_input_shape(self._input, shape), f"take an input of shape {shape}")
        result = tuple(self._context.get_tensor_shape(self._output))
        _sure(min(result, default=0) > 0, "tell the shape of the scores in advance")
        return result

    def _copy(self, target: int, source: int, size: int, kind: Any) -> None:
        _cuda(cuda.cudaMemcpyAsync, target, source, size, kind, self._stream)


class _Buffer:
    """Room for float32 values on the GPU and in pinned memory, from which copies overlap with computing."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        floats = ctypes.c_float * math.prod(shape)
        self.on_device = _cuda(cuda.cudaMalloc, ctypes.sizeof(floats))
        weakref.finalize(self, cuda.cudaFree, self.on_device)
        self.on_host = _cuda(cuda.cudaMallocHost, ctypes.sizeof(floats))
        weakref.finalize(self, cuda.cudaFreeHost, self.on_host)
        self._values = np.frombuffer(memoryview(floats.from_address(self.on_host)), np.float32)

    def view(self, shape: tuple[int, ...]) -> np.ndarray:
        return self._values[: math.prod(shape)].reshape(shape)


def _start(kind: Callable[[Any], Any]) -> Any:
    try:
        return kind(_LOGGER)
    except TypeError as error:  # how the bindings report a factory that gave nothing
        raise DeviceError(f"TensorRT {VERSION} does not start on this GPU. {_REMEDY}") from error


def _sure(result: Any, action: str) -> Any:
    if result is None or result is False:
        raise DeviceError(f"TensorRT cannot {action}. {_REMEDY}")
    return result


def _cuda(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != cuda.cudaError_t.cudaSuccess:
        raise DeviceError(f"{function.__name__} failed with {status.name}. {_REMEDY}")
    return results[0] if results else None
