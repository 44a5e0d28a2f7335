"""Freeing the batch and image size that an exporter fixed at those of its example input."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import numpy_helper

from geoinfer.models.probes import patchwork
from geoinfer.runtimes.onnx_runtime import FAILURES
from geoinfer_export.plain.network import Network, Shape

# A larger enlargement spreads a value pooled over the whole image, and must follow the image's size.
_MAX_ENLARGEMENT = 32
_TOLERANCE = 1e-3


def freed_forms(network: Network, side: int, free_size: bool) -> Iterator[Network]:
    """Forms of `network` that answer images of `side` as it does, the freest first and itself last."""
    count, bands, *size = network.shape
    kept = (None, None) if free_size else (side, side)
    choices: list[Shape] = [(None, bands, *kept), (count, bands, *kept), (None, bands, *size)]
    choices = list(dict.fromkeys(choices))
    if network.shape in choices:
        del choices[choices.index(network.shape) :]
    if choices:
        probe = patchwork(((count or 1) + 1, bands or 1, side, side), np.random.default_rng(0))
        wanted, loose = network.runtime.run(probe), _loosened(network)
    for shape in choices:
        loose.declare(shape)
        try:
            found = loose.runtime.run(probe)
        except FAILURES:
            continue
        if found.shape == wanted.shape and np.abs(found - wanted).max() <= _TOLERANCE * np.abs(wanted).max():
            yield loose
    yield network


def _loosened(network: Network) -> Network:
    loose = network.copy()
    constants = {tensor.name: tensor for tensor in loose.body.initializer}
    sized = [node for node in loose.body.node if node.op_type == "Resize" and any(node.input[3:])]
    shapes = _inner_shapes(network) if sized and network.shape[2] else {}
    for node in sized:
        before, after = (shapes.get(name, ())[2:] for name in (node.input[0], node.output[0]))
        if len(before) == len(after) == 2 and all(before + after):
            scales = np.divide((1, 1, *after), (1, 1, *before), dtype=np.float32)
            if not (scales % 1).any() and scales.max() <= _MAX_ENLARGEMENT:
                node.input[2:] = [loose.constant(scales)]
    for node in loose.body.node:
        if network.shape[0] and node.op_type == "Reshape" and node.input[1] in constants:
            target = numpy_helper.to_array(constants[node.input[1]]).copy()
            if len(target) > 1 and (-1 not in target or target[0] == network.shape[0]):
                # 0 copies the input's length, unless an attribute says otherwise.
                target[0] = 0 if -1 in target else -1
                node.input[1] = loose.constant(target)
                del node.attribute[:]
    return loose


def _inner_shapes(network: Network) -> dict[str, tuple[int, ...]]:
    """0 where a length is unknown."""
    body = onnx.shape_inference.infer_shapes(network.graph, data_prop=True).graph
    return {
        entry.name: tuple(axis.dim_value for axis in entry.type.tensor_type.shape.dim)
        for entry in (*body.input, *body.value_info, *body.output)
    }
