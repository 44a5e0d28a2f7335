"""Each backbone maps, once exported, as it answers in torch. Those that train by default are in test_runs."""

from typing import get_args

import numpy as np
import pytest
import torch

from geoinfer.models.card import ModelCard
from geoinfer_export.models import write_model
from geoinfer_training.aerial import resnets
from geoinfer_training.aerial.classifier import Classifier
from geoinfer_training.aerial.encoder import Encoder, EncoderSettings
from geoinfer_training.multispectral.window import settings
from geoinfer_training.multispectral.window.network import WindowClassifier
from scene_cuts import reflectance
from toys import RGB

WINDOW = 32
BACKBONES = [("multispectral", name) for name in get_args(settings.Backbone) if name != "dense"]
BACKBONES += [("aerial", name) for name in get_args(resnets.Backbone) if name != "resnet18-slim"]


class Balanced(torch.nn.Module):
    """An untrained network gives all windows one class, until its statistics are those of real ones."""

    def __init__(self, network, chips):
        super().__init__()
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = None
        with torch.no_grad():
            network.train()(chips)
            self.register_buffer("usual", network.eval()(chips).median(0).values)
        self.network = network

    def forward(self, chips):
        return self.network(chips) - self.usual


def untrained(method, backbone, chips):
    if method == "aerial":
        return Classifier(Encoder(EncoderSettings(backbone=backbone, frozen_stages=0)), 3, white=0.3)
    table = {"trainer": "window", "network": {"backbone": backbone, "dimension": 16}, "loop": {"epochs": 1}}
    shape = settings.WindowSettings.model_validate(table | {"objective": {"variant": "ms_only"}})
    return WindowClassifier(shape, RGB, 3, chips)


@pytest.mark.parametrize(("method", "backbone"), BACKBONES)
def test_a_backbone_maps_as_it_answers_in_torch(geoinfer, check_windows, sample, tmp_path, method, backbone):
    torch.manual_seed(0)
    ground = reflectance(sample, RGB)[:, 300:, 400:]
    chips = np.stack(
        [ground[:, y : y + WINDOW, x : x + WINDOW] for y, x in 26 * np.argwhere(np.ones((5, 4)))]
    )
    network = Balanced(untrained(method, backbone, chips), torch.from_numpy(chips)).eval()
    card = ModelCard(name="run", kind="window", bands=RGB, classes=list("abc"), window=WINDOW, stride=WINDOW)
    write_model(network, card, tmp_path / "run" / "model.onnx", chips[::3])
    geoinfer("export", tmp_path / "run", "-o", tmp_path / "model.onnx")
    check_windows(tmp_path / "model.onnx", network, RGB, WINDOW)
