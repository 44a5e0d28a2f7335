"""The classifier of sections 3.4 and 3.5: RGB and multispectral encoders, fusion and an ArcFace head."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from geoinfer.quality.chip_reading import PICTURE_BANDS
from geoinfer_training.contrastive import cosine_similarities
from geoinfer_training.multispectral.window.encoders import Encoding, make_encoder
from geoinfer_training.multispectral.window.settings import WindowSettings


def rgb_channels(bands: Sequence[str]) -> list[int]:
    """Where red, green and blue are, or nothing if one of them is missing."""
    for names in (PICTURE_BANDS.values(), PICTURE_BANDS.keys()):
        if set(names) <= set(bands):
            return [bands.index(name) for name in names]
    return []


class Branch(nn.Module):
    """An encoder and its projection head: equations 9 and 13."""

    def __init__(self, encoding: Encoding, dimension: int, chips: np.ndarray) -> None:
        super().__init__()
        self.encoder = make_encoder(encoding, chips)
        self.projection = _perceptron(self.encoder.width, dimension)

    def forward(self, reflectance: Tensor) -> Tensor:
        if self.training:
            reflectance = reflectance.contiguous(memory_format=torch.channels_last)
        return self.projection(self.encoder(reflectance))


class WindowClassifier(nn.Module):
    """Reflectance to calibrated logits. `chips` are a sample of the training data, for its statistics."""

    logit_scale: Tensor

    def __init__(
        self, settings: WindowSettings, bands: Sequence[str], classes: int, chips: np.ndarray
    ) -> None:
        super().__init__()
        network, window = settings.network, chips.shape[-1]
        dimension = network.dimension
        self.rgb_channels = rgb_channels(bands)
        # Pictures saturate. So must the RGB encoder's input, or bright ground would be new to it.
        self.white = settings.extra.picture_range[1] if settings.extra.pictures else None
        self.multispectral = Branch(
            Encoding(network.backbone, len(bands), window, network.pretrained), dimension, chips
        )
        self.rgb = None
        if settings.objective.variant != "ms_only":
            encoding = Encoding(network.rgb_backbone or network.backbone, 3, window, network.pretrained)
            self.rgb = Branch(encoding, dimension, chips[:, self.rgb_channels])
            self.fusion = _perceptron(2 * dimension, dimension)
        self.prototypes = nn.Parameter(torch.randn(classes, dimension) / dimension**0.5)
        self.register_buffer("logit_scale", torch.tensor(settings.objective.arcface_scale))

    def embed_rgb(self, reflectance: Tensor) -> Tensor | None:
        if self.rgb is None:
            return None
        colours = reflectance[:, self.rgb_channels]
        return self.rgb(colours if self.white is None else colours.clamp(max=self.white))

    def fuse(self, rgb: Tensor | None, multispectral: Tensor) -> Tensor:
        """Equations 14 and 15."""
        return multispectral if rgb is None else self.fusion(torch.cat([rgb, multispectral], dim=1))

    def cosines(self, fused: Tensor) -> Tensor:
        """Equations 16 and 17."""
        return cosine_similarities(fused, self.prototypes)

    def forward(self, reflectance: Tensor) -> Tensor:
        return self.logit_scale * self.cosines(
            self.fuse(self.embed_rgb(reflectance), self.multispectral(reflectance))
        )


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))
