"""ONNX Runtime on the CPU."""

import functools
import os
import threading

import numpy as np

from geoinfer.errors import ModelError

# ONNX Runtime reports usage to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as native

# The library's exceptions share no base class of their own.
FAILURES = (
    *(kind for kind in vars(native).values() if isinstance(kind, type) and issubclass(kind, Exception)),
    ValueError,
)
FATAL_ONLY = 4

_loading = threading.Lock()


class CpuRuntime:
    device = "cpu"

    def __init__(self, content: bytes, source: str) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Tiles run side by side, so threads within one would only compete.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # A plan per input shape would hold memory for every size of edge tile.
        options.enable_mem_pattern = False
        options.log_severity_level = FATAL_ONLY
        self._source = source
        try:
            self.session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except FAILURES as error:
            raise ModelError(
                f"{source} is damaged or is not an ONNX model ({str(error).strip()}). "
                "Copy or export it again."
            ) from error

    def run(self, batch: np.ndarray, *others: np.ndarray) -> np.ndarray:
        names = (entry.name for entry in self.session.get_inputs())
        try:
            return self.session.run(None, dict(zip(names, (batch, *others), strict=True)))[0]
        except FAILURES as error:
            raise ModelError(
                f"{self._source} fails on an input of shape {batch.shape} ({str(error).strip()}). "
                "Its card may not match its graph: export it again."
            ) from error


def cpu_runtime(content: bytes, source: str) -> CpuRuntime:
    """The process's one runtime for this model, however many threads and scenes ask for it."""
    with _loading:
        return _cached_runtime(content, source)


_cached_runtime = functools.lru_cache(maxsize=8)(CpuRuntime)
