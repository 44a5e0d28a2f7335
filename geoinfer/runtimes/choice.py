"""Which runtime runs a model."""

from geoinfer.errors import ModelError
from geoinfer.models.model import Model
from geoinfer.runtimes.interface import Runtime
from geoinfer.runtimes.onnx_runtime import cpu_runtime


def open_runtime(model: Model, device: str = "auto") -> Runtime:
    if device not in ("auto", "cpu"):
        raise ModelError(f"This version cannot run {model.source} on {device}. Use --device cpu.")
    return cpu_runtime(model.content, model.source)
