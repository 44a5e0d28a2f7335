"""What the GPU runtimes share: checks of the driver and libraries, and the form in which they get a model."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path

from geoinfer.errors import DeviceError
from geoinfer.runtimes.onnx_runtime import onnxruntime

INSTALL = "In the geoinfer checkout, run: make install-gpu"
BATCH_PIXELS = 256 * 64 * 64
# One input is copied while another is computed. More would only take memory.
LANES = 2

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_OLDEST_CUDA = 13_000
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


def package_clash() -> str | None:
    """The two ONNX Runtime packages unpack into one folder, and the later one damages the earlier."""
    site = Path(onnxruntime.__file__).parents[1]
    found = {path.name.split("-")[0] for path in site.glob("onnxruntime*.dist-info")}
    if not found >= {"onnxruntime", "onnxruntime_gpu"}:
        return None
    return (
        "Both onnxruntime and onnxruntime-gpu are installed, and they overwrite each other's files. "
        f"Only onnxruntime-gpu may stay. {INSTALL}"
    )


def gpu_name() -> str:
    """The first visible GPU and its compute capability. Asks the driver, which loads nothing large."""
    remedy = "Check that `nvidia-smi` lists one (a container needs --gpus all), or use --device cpu."
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError as error:
        raise DeviceError(f"There is no NVIDIA driver, so no GPU is in reach. {remedy}") from error
    device, version, major, minor = (ctypes.c_int() for _ in range(4))
    if status := driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        raise DeviceError(f"The NVIDIA driver finds no GPU (CUDA error {status}). {remedy}")
    driver.cuDriverGetVersion(ctypes.byref(version))
    if version.value < _OLDEST_CUDA:
        raise DeviceError(
            f"The NVIDIA driver supports CUDA {version.value // 1000}, and the GPU runtimes need CUDA 13. "
            "Update it to release 580 or later, or use --device cpu."
        )
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    return f"{name.value.decode()} {major.value}.{minor.value}"


def gpu_forms(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Graphs for a GPU to try, fastest first, each with the graph whose answers on the CPU it must match.

    The CPU's int8 has asymmetric activations, which TensorRT refuses and CUDA only emulates. So GPUs
    get the same weights in half precision or, if that overflows, in float32.
    """
    import onnx

    from geoinfer.runtimes.precision import dequantise, is_quantised, to_half

    graph = onnx.load_from_string(content)
    if is_quantised(graph):
        graph = dequantise(graph)
        content = graph.SerializeToString()
        yield to_half(graph).SerializeToString(), content
    yield content, content
