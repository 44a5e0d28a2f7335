"""MTC-Net's encoder: a ResNet with dual attention after stages 2 and 3."""

from __future__ import annotations

from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field
from torch import nn

from geoinfer_training.aerial.attention import Attention, DualAttention
from geoinfer_training.aerial.resnets import Backbone, build_resnet
from geoinfer_training.recipe import Settings

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class EncoderSettings(Settings):
    """The [encoder] table of a recipe. Stages count from 1, and the stem belongs to the first."""

    backbone: Backbone = "resnet18-slim"
    attention: Literal["gated", "sum", "none"] = "gated"
    imagenet: bool = False
    frozen_stages: int = Field(default=1, ge=0, le=4)


class Encoding(NamedTuple):
    """The feature maps of stages 2, 3 and 4, and the weights of each attention module."""

    maps: list[torch.Tensor]
    attentions: list[Attention]


class Encoder(nn.Module):
    """Takes N,3,H,W pictures valued 0 to `white`."""

    mean: torch.Tensor
    std: torch.Tensor
    # Whether the weights descend from the shipped model's, and so have seen UC Merced.
    from_shipped = False

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        resnet = build_resnet(settings.backbone, settings.imagenet)
        first = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool, resnet.layer1)
        self.stages = nn.ModuleList([first, resnet.layer2, resnet.layer3, resnet.layer4])
        self.widths = [stage["num_chs"] for stage in resnet.feature_info[2:]]
        self.attention = nn.ModuleDict(
            {
                str(number): DualAttention(width, gated=settings.attention == "gated")
                for number, width in zip((2, 3), self.widths, strict=False)
                if settings.attention != "none"
            }
        )
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False)
        for module in self._frozen():
            module.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """Frozen stages keep their batch statistics too."""
        super().train(mode)
        for module in self._frozen():
            module.eval()
        return self

    def forward(self, pictures: torch.Tensor, white: float = 1.0) -> Encoding:
        return self.run_stages((pictures - self.mean * white) * (1 / (self.std * white)), range(1, 5))

    def run_stages(self, features: torch.Tensor, numbers: range) -> Encoding:
        encoding = Encoding([], [])
        for number in numbers:
            features = self.stages[number - 1](features)
            if str(number) in self.attention:
                features, attention = self.attention[str(number)](features)
                encoding.attentions.append(attention)
            if number > 1:
                encoding.maps.append(features)
        return encoding

    def _frozen(self) -> list[nn.Module]:
        count = self.settings.frozen_stages
        attention = [module for number, module in self.attention.items() if int(number) <= count]
        return [*list(self.stages)[:count], *attention]
