"""Turns trained networks into model files."""

# First, so that telemetry is off before anything here imports ONNX Runtime.
import geoinfer.runtimes.onnx_runtime  # noqa: F401
