"""The encoder with a linear head: the network that is exported."""

from __future__ import annotations

import torch
from torch import nn

from geoinfer_training.aerial.encoder import Encoder


class Classifier(nn.Module):
    """From N,3,H,W values, of which `white` is the brightest that training saw, to N,K logits."""

    def __init__(self, encoder: Encoder, class_count: int, white: float) -> None:
        super().__init__()
        self.encoder, self.white = encoder, white
        self.head = nn.Linear(encoder.widths[-1], class_count)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.score(self.encoder(values, self.white).maps[-1])

    def score(self, features: torch.Tensor) -> torch.Tensor:
        """Logits from the last stage's feature map."""
        return self.head(features.mean(dim=(2, 3)))

    @torch.no_grad()
    def soften(self, temperature: float) -> None:
        for parameter in self.head.parameters():
            parameter.div_(temperature)
