"""The ResNets that an encoder is built from."""

from __future__ import annotations

from typing import Any, Literal

import timm
from torch import nn

from geoinfer_training.errors import TrainingError

Backbone = Literal["resnet18-slim", "resnet18", "resnet34", "resnet50"]

# The widest that keeps the shipped model and its float weights under 17 MB together.
SLIM_WIDTH = 352


def build_resnet(backbone: Backbone, imagenet: bool) -> Any:
    """With `imagenet`, timm fetches the weights from the Hugging Face Hub or its cache."""
    name = f"{backbone.removesuffix('-slim')}.a1_in1k"
    try:
        resnet = timm.create_model(name, pretrained=imagenet, num_classes=0)
    except OSError as error:
        raise TrainingError(
            f"Cannot fetch the ImageNet weights timm/{name} from the Hugging Face Hub: {error}. "
            "Connect once, or start from the shipped weights with --init aerial."
        ) from error
    if backbone.endswith("-slim"):
        _slim(resnet)
    return resnet


def _slim(resnet: Any) -> None:
    """Halve the weights: the last stage keeps its first block, less its weakest inner channels."""
    block = resnet.layer4[0]
    strength = block.bn1.weight.abs() * block.conv2.weight.transpose(0, 1).flatten(1).norm(dim=1)
    kept = strength.argsort(descending=True, stable=True)[:SLIM_WIDTH]
    state = block.state_dict()
    for name, tensor in state.items():
        if name.startswith(("conv1", "bn1")) and tensor.ndim:
            state[name] = tensor[kept]
    state["conv2.weight"] = state["conv2.weight"][:, kept]
    block.conv1 = nn.Conv2d(block.conv1.in_channels, SLIM_WIDTH, 3, stride=2, padding=1, bias=False)
    block.bn1 = nn.BatchNorm2d(SLIM_WIDTH)
    block.conv2 = nn.Conv2d(SLIM_WIDTH, block.conv2.out_channels, 3, padding=1, bias=False)
    block.load_state_dict(state)
    resnet.layer4 = nn.Sequential(block)
