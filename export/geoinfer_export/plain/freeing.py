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
    sized = [
        node for node in loose.body.node if node.op_type == "Resize" and "".join(node.input[3:]) in constants
    ]
    shapes = _inner_shapes(network) if sized else {}
    for node in sized:
        sizes, shape = numpy_helper.to_array(constants[node.input[3]]), shapes.get(node.input[0], ())
        if len(shape) == len(sizes) and all(shape):
            scales = sizes / shape
            if not (scales % 1).any() and scales.max() <= _MAX_ENLARGEMENT:
                node.input[2:] = [loose.constant(scales.astype(np.float32))]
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
    body = onnx.shape_inference.infer_shapes(network.graph).graph
    return {
        entry.name: tuple(axis.dim_value for axis in entry.type.tensor_type.shape.dim)
        for entry in (*body.input, *body.value_info)
    }
