"""Exported files, loaded and run as the product does."""

import numpy as np
import onnx
import pytest
import torch

from geoinfer.errors import ModelError
from geoinfer.models.card import ModelCard
from geoinfer.models.model import SHIPPED_FOLDER, load_model
from geoinfer.runtimes.choice import open_runtime
from geoinfer_export.models import write_model


def card(precision="fp32", classes=("a", "b", "c")):
    return ModelCard(
        name="toy",
        kind="dense",
        bands=("x", "y", "z"),
        classes=classes,
        stride=2,
        alignment=2,
        precision=precision,
    )


def reflectance(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def block_sums(gain=1.0, bias=0.0):
    """Each class's logit is the sum of its band over a 2 x 2 block."""
    layer = torch.nn.Conv2d(3, 3, 2, stride=2)
    layer.weight.data = gain * torch.eye(3)[:, :, None, None].repeat(1, 1, 2, 2)
    layer.bias.data.fill_(bias)
    return layer


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("int8", 0.03)])
def test_a_dense_model_takes_any_batch_and_size(tmp_path, precision, tolerance):
    write_model(block_sums(), card(precision), tmp_path / "m.onnx", reflectance(8, 3, 64, 64))
    model = load_model(tmp_path / "m.onnx")
    tile = 0.8 * reflectance(1, 3, 6, 10)
    assert model.card == card(precision)
    assert open_runtime(model).run(tile) == pytest.approx(
        tile.reshape(1, 3, 3, 2, 5, 2).sum((3, 5)), abs=tolerance
    )
    assert b"site-packages" not in model.content


def test_a_model_that_int8_would_spoil_is_not_written(tmp_path):
    # The logits differ by far less than one 255th of their range.
    with pytest.raises(ModelError, match="higher precision"):
        write_model(block_sums(10, 1e4), card("int8"), tmp_path / "m.onnx", reflectance(8, 3, 8, 8))
    assert not list(tmp_path.iterdir())


def test_a_card_with_the_wrong_classes_is_refused(tmp_path):
    with pytest.raises(ModelError, match="scores 3 classes but its card lists 2"):
        write_model(block_sums(), card(classes=("a", "b")), tmp_path / "m.onnx", reflectance(2, 3, 8, 8))


def test_shipped_weights_cannot_overflow_without_vnni():
    """Such processors add two products of a uint8 and a weight in 16 bits."""
    tensors = onnx.load(SHIPPED_FOLDER / "sentinel2.onnx").graph.initializer
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in tensors if tensor.data_type == tensor.INT8]
    assert 2 * 255 * max(np.abs(weight.astype(int)).max() for weight in weights) < 2**15
