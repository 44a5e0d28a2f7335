"""Networks as plain `torch.onnx.export` writes them, with the batch and size of their example."""

from functools import partial

import numpy as np
import pytest
import timm
import torch
from torch import nn

from scene_cuts import SIZES, cut, reflectance
from toys import PLAIN, RGB

STATISTICS = {"mean": [0.07, 0.09, 0.11], "std": [0.03, 0.02, 0.01]}
MEAN, STD = (torch.tensor(values).view(3, 1, 1) for values in STATISTICS.values())


class UNet(nn.Module):
    """Padded throughout. With `excited`, every pixel depends on the whole image."""

    def __init__(self, excited=False):
        super().__init__()
        self.excited = excited
        self.down = nn.ModuleList(nn.Conv2d(inputs, 8, 3, padding=1) for inputs in (3, 8, 8))
        self.up = nn.ConvTranspose2d(8, 8, 2, 2)
        self.merge = nn.ModuleList(nn.Conv2d(16, 8, 3, padding=1) for _ in range(2))
        self.head = nn.Sequential(nn.Conv2d(8, 3, 1), nn.BatchNorm2d(3, momentum=None))

    def forward(self, image):
        fine = self.down[0](image).relu()
        middle = self.down[1](nn.functional.max_pool2d(fine, 2)).relu()
        coarse = self.down[2](nn.functional.max_pool2d(middle, 2)).relu()
        if self.excited:
            coarse = coarse * 4 * coarse.mean((2, 3), keepdim=True)
        middle = self.merge[0](torch.cat([middle, self.up(coarse)], 1)).relu()
        enlarged = nn.functional.interpolate(middle, fine.shape[2:], mode="bilinear")
        return self.head(self.merge[1](torch.cat([fine, enlarged], 1)).relu())


def normalised(path):
    return (torch.from_numpy(reflectance(path, RGB)) - MEAN) / STD


def settled(network, images):
    """With the batch statistics of real images, its classes vary."""
    with torch.no_grad():
        network.train()(images)
    return network.eval()


def test_a_resnet_50_maps_after_one_export(geoinfer, card_file, check_windows, sample, tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("resnet50", num_classes=3, norm_layer=partial(nn.BatchNorm2d, momentum=None))
    ground = normalised(sample)[:, 300:620, 400:656]
    settled(network, ground.unfold(1, 64, 64).unfold(2, 64, 64).flatten(1, 2).transpose(0, 1))
    torch.onnx.export(network, (torch.zeros(1, 3, 64, 64),), tmp_path / "plain.onnx", verbose=False)
    assert (tmp_path / "plain.onnx.data").exists()
    card = card_file(window=64, **STATISTICS)
    printed = geoinfer("export", tmp_path / "plain.onnx", "--card", card, "-o", tmp_path / "m.onnx").stdout
    assert "100.00% of 128 windows from random inputs" in printed
    (tmp_path / "plain.onnx.data").unlink()
    check_windows(tmp_path / "m.onnx", lambda chips: network((chips - MEAN) / STD), RGB, 64)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("exporter", [{}, {"dynamo": False, "opset_version": 11}])
def test_a_u_net_maps_as_on_the_whole_scene(geoinfer, card_file, mapped, sample, tmp_path, exporter):
    torch.manual_seed(0)
    network = settled(UNet(), normalised(sample)[None, :, 300:556, 400:656])
    torch.onnx.export(
        network, (torch.zeros(2, 3, 64, 64),), tmp_path / "plain.onnx", verbose=False, **exporter
    )
    options = ["--card", card_file(kind="dense", **STATISTICS), "--json"]
    card = geoinfer("export", tmp_path / "plain.onnx", "-o", tmp_path / "m.onnx", *options).json["card"]
    assert (card["halo"], card["stride"], card["block"]) == (32, 1, None)
    for height, width in SIZES:
        scene = cut(sample, tmp_path / "cut.tif", height, width, 300, 400)
        mirrored = np.pad(
            normalised(scene), [(0, 0), (32, 32 + -height % 4), (32, 32 + -width % 4)], "symmetric"
        )
        with torch.no_grad():
            wanted = 1 + network(torch.from_numpy(mirrored)[None])[0, :, 32:, 32:].argmax(0)[:height, :width]
        found = mapped(scene, tmp_path / "m.onnx", *PLAIN)
        assert (found == wanted.numpy()).mean() > 0.998
        assert (mapped(scene, tmp_path / "m.onnx", "--tile-size", 50, *PLAIN) == found).mean() > 0.9999
    assert len(np.unique(found)) == 3


def test_tiles_do_not_show_where_a_network_sees_its_whole_image(
    geoinfer, card_file, mapped, sample, tmp_path
):
    torch.manual_seed(0)
    network = settled(UNet(excited=True), normalised(sample)[None, :, 300:556, 400:656])
    torch.onnx.export(network, (torch.zeros(1, 3, 64, 64),), tmp_path / "plain.onnx", verbose=False)
    options = ["--card", card_file(kind="dense", **STATISTICS), "--json"]
    assert geoinfer("export", tmp_path / "plain.onnx", "-o", tmp_path / "m.onnx", *options).json["card"][
        "block"
    ]
    found = mapped(sample, tmp_path / "m.onnx")
    assert len(np.unique(found)) == 3
    assert (mapped(sample, tmp_path / "m.onnx", "--tile-size", 400) == found).all()
