"""Tiny scenes and models whose right answers can be worked out by hand."""

import numpy as np
import onnx
import rasterio
from affine import Affine
from onnx import TensorProto, helper, numpy_helper

from geoinfer.models.card import CARD_KEY, ModelCard

RGB = ("B04", "B03", "B02")
UTM = Affine(10, 0, 500_000, 0, -10, 4_000_000)
PLAIN = ("--scale", "0.0001", "--offset", "0")


def write_scene(path, pixels, *, bands=RGB, transform=UTM, crs="EPSG:32618", **profile):
    count, height, width = pixels.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs=crs, transform=transform, dtype=pixels.dtype, **profile
    ) as raster:
        raster.write(pixels)
        raster.descriptions = bands
    return path


def painted(classes):
    """A scene whose brightest band at each pixel is the class there, counted from 1."""
    return np.where(np.arange(1, 4)[:, None, None] == np.asarray(classes), 3000, 500).astype(np.uint16)


def read_map(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def dense_model(path, *, gain=20.0, **card):
    """Each 4 px cell scores a class by the mean of its band, over the cell and 2 px around it."""
    pool = helper.make_node("AveragePool", ["reflectance"], ["means"], kernel_shape=[8, 8], strides=[4, 4])
    return _save(path, [pool], gain, {"kind": "dense", "stride": 4, "halo": 2, "alignment": 4} | card)


def window_model(path, *, gain=20.0, **card):
    """Each 16 px window scores a class by the mean of its band."""
    mean = helper.make_node("ReduceMean", ["reflectance"], ["means"], axes=[2, 3], keepdims=0)
    return _save(path, [mean], gain, {"kind": "window", "stride": 8, "window": 16} | card)


def mixing_model(path, mixture, stride):
    """Each cell scores the classes by `mixture`, classes x bands, times the means of its bands."""
    nodes = [
        helper.make_node(
            "AveragePool", ["reflectance"], ["p"], kernel_shape=[stride] * 2, strides=[stride] * 2
        ),
        helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(mixture[..., None, None])),
        helper.make_node("Conv", ["p", "w"], ["means"]),
    ]
    classes = [f"class {number}" for number in range(len(mixture))]
    return _save(path, nodes, 1, {"kind": "dense", "stride": stride, "alignment": stride, "classes": classes})


def _save(path, nodes, gain, fields):
    graph = helper.make_graph(
        [*nodes, helper.make_node("Mul", ["means", "gain"], ["logits"])],
        "toy",
        [helper.make_tensor_value_info("reflectance", TensorProto.FLOAT, ["n", 3, "h", "w"])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.array(gain, np.float32), "gain")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    card = ModelCard(
        **{"name": "toy", "bands": RGB, "pixel_size": 10, "classes": ["red", "green", "blue"]} | fields
    )
    helper.set_model_props(model, {CARD_KEY: card.model_dump_json()})
    onnx.save(model, path)
    return path
