"""Each method trains in mixed precision on real hardware, and its model runs there."""

import numpy as np
import pytest
import rasterio
import torch

from scene_cuts import reflectance
from toys import RGB, read_map, write_scene

pytestmark = pytest.mark.gpu


@pytest.fixture
def products():
    """The device and type of what every layer gives while gradients are on."""
    seen = set()

    def note(module, inputs, output):
        if isinstance(module, torch.nn.Conv2d | torch.nn.Linear) and output.requires_grad:
            seen.add((output.device.type, output.dtype))

    with torch.nn.modules.module.register_module_forward_hook(note):
        yield seen


@pytest.mark.parametrize(
    "method", ["multispectral", "multispectral --recipe window", "aerial", "hyperspectral"]
)
def test_a_method_trains_in_mixed_precision(geoinfer, products, sample, tmp_path, method):
    if method == "hyperspectral":
        scene, labels = sample.with_name("indian_pines.tif"), sample.with_name("indian_pines_labels.tif")
    else:
        scene, (green, infrared) = sample, reflectance(sample, ["B03", "B11"])
        with rasterio.open(sample) as raster:
            place = {"transform": raster.transform, "crs": raster.crs, "bands": (None,)}
        labels = write_scene(tmp_path / "labels.tif", 1 + (green > infrared).astype(np.uint8)[None], **place)
    if method == "aerial":
        picture = (1 + 1000 * reflectance(sample, RGB)).clip(1, 255).astype(np.uint8)
        scene = write_scene(tmp_path / "photo.tif", picture, **place | {"bands": ("red", "green", "blue")})
    geoinfer(
        "train", *method.split(), scene, "--labels", labels, "--set", "loop.epochs=5", "-o", tmp_path / "run"
    )
    assert products & {("cuda", torch.bfloat16), ("cuda", torch.float16)}
    model = tmp_path / "run" / "model.onnx"
    geoinfer("classify", scene, "--model", model, "--device", "cuda", "-o", tmp_path / "map.tif")
    wanted = read_map(labels)
    assert (read_map(tmp_path / "map.tif") == wanted)[wanted > 0].mean() > 0.8
