"""ONNX Runtime on an NVIDIA GPU."""

import contextlib
import sys
import threading

import numpy as np

from geoinfer.errors import DeviceError
from geoinfer.models.model import Model
from geoinfer.runtimes import gpu
from geoinfer.runtimes.onnx_runtime import FAILURES, OnnxRuntime, onnxruntime

PROVIDER = "CUDAExecutionProvider"
_FAILURES: tuple[type[Exception], ...] = (*FAILURES, RuntimeError)
_SETTINGS = {
    # The default times every algorithm again for each size of edge tile.
    "cudnn_conv_algo_search": "HEURISTIC",
    # An fp32 model keeps its precision.
    "use_tf32": "0",
}


class CudaRuntime(OnnxRuntime):
    """The session's arena reuses its buffers, and threads read pixels while others are on the GPU."""

    device = "cuda"
    batch_pixels = gpu.BATCH_PIXELS

    @staticmethod
    def is_installed() -> bool:
        return PROVIDER in onnxruntime.get_available_providers()

    @classmethod
    def check(cls, model: Model) -> None:
        if clash := gpu.package_clash():
            raise DeviceError(clash)
        if not cls.is_installed():
            raise DeviceError(f"onnxruntime-gpu is not installed. {gpu.INSTALL}")
        gpu.gpu_name()

    def __init__(self, content: bytes, model: Model) -> None:
        # It prints what it cannot load, and stdout is for results.
        with contextlib.redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
        self._lanes = threading.Semaphore(gpu.LANES)
        remedy = f"Check the GPU's free memory with `nvidia-smi`, and the libraries. {gpu.INSTALL}"
        try:
            super().__init__(content, model.source, [(PROVIDER, _SETTINGS)])
        except _FAILURES as error:
            raise DeviceError(f"CUDA does not start ({str(error).strip()}). {remedy}") from error
        # A provider whose libraries are missing is dropped without an error.
        if PROVIDER not in self.session.get_providers():
            raise DeviceError(f"ONNX Runtime cannot load its CUDA libraries. {gpu.INSTALL}")

    def run(self, batch: np.ndarray, *others: np.ndarray) -> np.ndarray:
        try:
            with self._lanes:
                return super().run(batch, *others)
        except _FAILURES as error:
            raise DeviceError(
                f"{self.source} fails on CUDA on an input of shape {batch.shape} ({str(error).strip()}). "
                "If the GPU ran out of memory, use a smaller --tile-size; otherwise use --device cpu."
            ) from error
