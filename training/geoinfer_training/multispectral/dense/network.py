"""A padding-free network: every cell's scores depend on its 44 to 48 px of surroundings alone."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from geoinfer_training.multispectral.dense.stem import STEM_WIDTH, STRIDE, Stem

ALIGNMENT = 8
HALO = 20

LOCAL_WIDTH = 64
CONTEXT_WIDTH = 96
HEAD_WIDTH = 48


class DenseNetwork(nn.Module):
    """Reflectance N,C,H,W with its halo to logits N,K,h,w: context at stride 8, edges at stride 4."""

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__()
        self.stem = Stem(bands)
        self.local = _rectified(STEM_WIDTH, LOCAL_WIDTH, 1)
        self.context = nn.Sequential(
            _rectified(LOCAL_WIDTH, CONTEXT_WIDTH, 2, stride=2),
            _rectified(CONTEXT_WIDTH, CONTEXT_WIDTH, 3),
            _rectified(CONTEXT_WIDTH, CONTEXT_WIDTH, 3),
        )
        self.spread = nn.Conv2d(CONTEXT_WIDTH, 4 * HEAD_WIDTH, 1)
        self.skip = nn.Conv2d(LOCAL_WIDTH, HEAD_WIDTH, 1)
        self.head = _rectified(HEAD_WIDTH, HEAD_WIDTH, 3)
        self.classifier = nn.Conv2d(HEAD_WIDTH, classes, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.orthogonal_(layer.weight, gain=0.3 if layer is self.classifier else 1.2)
                nn.init.zeros_(layer.bias)

    def features(self, reflectance: Tensor) -> Tensor:
        """N,HEAD_WIDTH,h,w: what the classifier sees."""
        count, _, height, width = reflectance.shape
        rows, columns = ((size - 2 * HALO) // ALIGNMENT + 1 for size in (height, width))
        local = self.local(self.stem(reflectance))
        # Each context cell speaks separately to the four cells under it. Unlike Resize and
        # DepthToSpace, these steps are nearly free in int8.
        context = self.spread(self.context(local)).permute(0, 2, 3, 1)
        context = context.reshape(count, rows, columns, 2, 2 * HEAD_WIDTH).transpose(2, 3)
        context = context.reshape(count, 2 * rows, 2 * columns, HEAD_WIDTH).permute(0, 3, 1, 2)
        trim = HALO // STRIDE - 1
        return self.head(torch.relu(context + self.skip(local[:, :, trim:-trim, trim:-trim])))

    def forward(self, reflectance: Tensor) -> Tensor:
        return self.classifier(self.features(reflectance))


def _rectified(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride), nn.ReLU(inplace=True))
