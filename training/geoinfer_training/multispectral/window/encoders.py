"""Backbones: N,C,H,W reflectance to one feature vector for each chip."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoinfer_training.errors import TrainingError
from geoinfer_training.multispectral.dense import network as dense

log = logging.getLogger(__name__)

TIMM_NAMES = {
    "resnet18_trunk": "resnet18.a1_in1k",
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "convnext_tiny": "convnext_tiny.fb_in1k",
    "swin_tiny": "swin_tiny_patch4_window7_224.ms_in1k",
}
_SMALLEST_TIMM_WINDOW = 32


@dataclass(frozen=True)
class Encoding:
    """Which backbone, for how many bands and how large a window."""

    backbone: str
    bands: int
    window: int
    pretrained: bool


class DenseEncoder(nn.Module):
    """The backbone of the dense model, pooled over its cells."""

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        self.backbone = dense.DenseNetwork(encoding.bands, classes=1)
        del self.backbone.classifier
        inner = max(1, -(-(encoding.window - 2 * dense.HALO) // dense.ALIGNMENT)) * dense.ALIGNMENT
        missing = inner + 2 * dense.HALO - encoding.window
        self.padding = (missing // 2, missing - missing // 2) * 2
        self.width = 2 * dense.HEAD_WIDTH

    def forward(self, reflectance: Tensor) -> Tensor:
        if any(self.padding):
            reflectance = functional.pad(reflectance, self.padding, mode="replicate")
        cells = self.backbone.features(reflectance)
        return torch.cat([cells.mean(dim=(2, 3)), cells.amax(dim=(2, 3))], dim=1)


class TimmEncoder(nn.Module):
    """It standardises the square root of reflectance, which keeps detail in dark land and water."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, encoding: Encoding) -> None:
        import timm

        super().__init__()
        if encoding.window < _SMALLEST_TIMM_WINDOW:
            raise TrainingError(
                f"{encoding.backbone} needs chips of at least {_SMALLEST_TIMM_WINDOW} px, not "
                f"{encoding.window}. Use larger chips, or --set network.backbone=dense."
            )
        name = TIMM_NAMES[encoding.backbone]
        size: dict[str, Any] = {"img_size": encoding.window} if encoding.backbone == "swin_tiny" else {}
        if encoding.pretrained:
            log.info("Starting from the ImageNet weights timm/%s of the Hugging Face hub.", name)
        try:
            self.backbone = timm.create_model(
                name, pretrained=encoding.pretrained, in_chans=encoding.bands, num_classes=0, **size
            )
        except OSError as error:
            raise TrainingError(
                f"Cannot get the weights timm/{name}: {error} Or add --set network.pretrained=false."
            ) from error
        self.width = cast(int, self.backbone.num_features)
        if encoding.backbone == "resnet18_trunk":
            # The last stage holds three quarters of the weights, and sees 2 x 2 cells of a 64 px chip.
            self.backbone.layer4, self.width = nn.Identity(), self.width // 2
        self.register_buffer("mean", torch.zeros(encoding.bands, 1, 1))
        self.register_buffer("deviation", torch.ones(encoding.bands, 1, 1))

    def measure(self, chips: np.ndarray) -> None:
        """Take each band's statistics from N,C,H,W chips, leaving out absent bands."""
        roots = np.ma.masked_equal(np.sqrt(np.abs(chips.astype(np.float32))), 0)
        self.mean[:, 0, 0] = torch.from_numpy(roots.mean(axis=(0, 2, 3)).filled(0))
        self.deviation[:, 0, 0] = torch.from_numpy(roots.std(axis=(0, 2, 3)).filled(1)).clamp(min=0.01)

    def forward(self, reflectance: Tensor) -> Tensor:
        return self.backbone((reflectance.abs().sqrt() - self.mean) / self.deviation)


def make_encoder(encoding: Encoding, chips: np.ndarray) -> DenseEncoder | TimmEncoder:
    if encoding.backbone == "dense":
        return DenseEncoder(encoding)
    encoder = TimmEncoder(encoding)
    encoder.measure(chips)
    return encoder
