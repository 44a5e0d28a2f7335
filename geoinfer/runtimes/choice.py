"""Which runtime runs a model."""

import functools
import logging
import threading

import numpy as np

from geoinfer.errors import DeviceError
from geoinfer.models.model import Model
from geoinfer.runtimes import gpu
from geoinfer.runtimes.cuda import CudaRuntime
from geoinfer.runtimes.interface import Runtime
from geoinfer.runtimes.onnx_runtime import cpu_runtime
from geoinfer.runtimes.tensorrt_runtime import TensorRtRuntime

logger = logging.getLogger(__name__)

# Fastest first.
GPU_RUNTIMES: dict[str, type[TensorRtRuntime | CudaRuntime]] = {
    "tensorrt": TensorRtRuntime,
    "cuda": CudaRuntime,
}
DEVICES = ("auto", "cpu", *GPU_RUNTIMES)
# The mean error allowed in a GPU's logits, as a share of their spread. Half precision needs a tenth of it.
TOLERANCE = 0.03

_opening = threading.Lock()


def open_runtime(model: Model, device: str = "auto") -> Runtime:
    """The process's one runtime for this model. `auto` is the best that works; any other works or raises."""
    if device not in DEVICES:
        raise DeviceError(f"There is no device {device!r}. Choose from: {', '.join(DEVICES)}.")
    if device == "cpu":
        return cpu_runtime(model.content, model.source)
    with _opening:
        if device == "auto":
            return _best_runtime(model)
        try:
            return _gpu_runtime(model, device)
        except DeviceError as error:
            raise DeviceError(f"Cannot run {model.source} on {device}. {error}") from error


@functools.lru_cache(maxsize=8)
def _best_runtime(model: Model) -> Runtime:
    reasons: dict[str, list[str]] = {}
    for device, kind in GPU_RUNTIMES.items():
        if kind.is_installed() or (kind is CudaRuntime and gpu.package_clash()):
            try:
                runtime = _gpu_runtime(model, device)
                break
            except DeviceError as error:
                reasons.setdefault(str(error), []).append(device)
    else:
        runtime = cpu_runtime(model.content, model.source)
    for reason, devices in reasons.items():
        logger.warning(
            "%s runs on %s, not %s. %s", model.source, runtime.device, " or ".join(devices), reason
        )
    return runtime


@functools.lru_cache(maxsize=4)
def _gpu_runtime(model: Model, device: str) -> Runtime:
    """A GPU must first answer a probe as the CPU does: its faults would otherwise show only in the map."""
    from geoinfer.models.probes import probe_inputs

    kind = GPU_RUNTIMES[device]
    kind.check(model)
    probe = probe_inputs(model.card, 2, np.random.default_rng(0))
    for form, reference in gpu.gpu_forms(model.content):
        wanted = cpu_runtime(reference, model.source).run(*probe)
        try:
            runtime = kind(form, model)
            found = runtime.run(*probe)
        except DeviceError as error:
            failure = error
            continue
        if found.shape == wanted.shape and np.abs(found - wanted).mean() <= TOLERANCE * wanted.std():
            return runtime
        failure = DeviceError(
            "Its scores there differ from the CPU's. Export it as fp32, or use another device."
        )
    raise failure
