"""ONNX Runtime, and its use on the CPU."""

import functools
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from geoinfer.errors import ModelError
from geoinfer.runtimes.pieces import in_batches

# ONNX Runtime reports usage to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as native

# The library's exceptions share no base class of their own.
FAILURES: tuple[type[Exception], ...] = (
    *(kind for kind in vars(native).values() if isinstance(kind, type) and issubclass(kind, Exception)),
    ValueError,
)
FATAL_ONLY = 4

_loading = threading.Lock()


class OnnxRuntime:
    """A session on one provider, which never falls back to another. It raises the library's errors."""

    def __init__(self, content: bytes, source: str, providers: Sequence[Any]) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Tiles run side by side, so threads within one would only compete.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # A plan per input shape would hold memory for every size of edge tile.
        options.enable_mem_pattern = False
        options.log_severity_level = FATAL_ONLY
        # A model is one file. It may not name others, in the current folder, as its weights.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        self.source = source
        self.session = onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)
        inputs = self.session.get_inputs()
        self._names = [entry.name for entry in inputs]
        first = inputs[0].shape[:1] if len(inputs) == 1 else []
        self.fixed_batch = next((size for size in first if isinstance(size, int) and size > 0), None)

    def run(self, batch: np.ndarray, *others: np.ndarray) -> np.ndarray:
        if self.fixed_batch:
            return in_batches(self._call, batch, self.fixed_batch)
        return self._call(batch, *others)

    def _call(self, *inputs: np.ndarray) -> np.ndarray:
        return self.session.run(None, dict(zip(self._names, inputs, strict=True)))[0]


class CpuRuntime(OnnxRuntime):
    device = "cpu"
    batch_pixels = 32 * 64 * 64

    def __init__(self, content: bytes, source: str) -> None:
        try:
            super().__init__(content, source, ["CPUExecutionProvider"])
        except FAILURES as error:
            raise ModelError(
                f"{source} is damaged or is not an ONNX model ({str(error).strip()}). "
                "Copy or export it again."
            ) from error

    def run(self, batch: np.ndarray, *others: np.ndarray) -> np.ndarray:
        try:
            return super().run(batch, *others)
        except FAILURES as error:
            raise ModelError(
                f"{self.source} fails on an input of shape {batch.shape} ({str(error).strip()}). "
                "Its card may not match its graph: export it again."
            ) from error


def cpu_runtime(content: bytes, source: str) -> CpuRuntime:
    """The process's one runtime for this model, however many threads and scenes ask for it."""
    with _loading:
        return _cached_runtime(content, source)


_cached_runtime = functools.lru_cache(maxsize=8)(CpuRuntime)
