"""Float graphs become int8 graphs for ONNX Runtime on the CPU."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization

BATCH = 8


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: NDArray[np.float32]) -> None:
        self._feeds = ({name: samples[start : start + BATCH]} for start in range(0, len(samples), BATCH))

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._feeds, None)


def quantise(graph: onnx.ModelProto, samples: NDArray[np.float32], scratch: Path) -> onnx.ModelProto:
    """QDQ form, with uint8 activations whose ranges come from `samples` and weights per channel."""
    plain, folded, result = (scratch / f"{name}.onnx" for name in ("plain", "folded", "int8"))
    onnx.save(graph, plain)
    # Without folding first, the int8 graph is slower than the float one.
    quantization.quant_pre_process(plain, folded, skip_symbolic_shape=True)
    quantization.quantize_static(
        folded,
        result,
        _Batches(graph.graph.input[0].name, samples),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        # Processors without VNNI add pairs of products in 16 bits, which 8-bit weights overflow.
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        # The mean of the batches' extremes: one glint should not coarsen every other pixel.
        extra_options={"CalibMovingAverage": True},
    )
    return onnx.load(result)
