"""MTC-Net's three pre-training losses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from pydantic import Field
from torch.nn import functional

from geoinfer_training.contrastive import info_nce
from geoinfer_training.recipe import Settings

Level = Literal[1, 2, 3]
# A date (1 or 2) and the level of its view: the paper's Pos1, Pos2 or Pos3.
ViewKey = tuple[int, int]

MASKED_TARGET, VISIBLE_TARGET = 0.8, 0.2


class LossSettings(Settings):
    """The [losses] table of a recipe. Each of `pairs` is a level of the first date and one of the second."""

    pairs: tuple[tuple[Level, Level], ...] = Field(default=((1, 3), (2, 3), (3, 3)), min_length=1)
    temperature: float = Field(default=0.2, gt=0)
    spatial_weight: float = Field(default=0.1, ge=0)
    channel_weight: float = Field(default=0.5, ge=0)
    masked_weight: float = Field(default=4.0, gt=0)

    @property
    def view_pairs(self) -> list[tuple[ViewKey, ViewKey]]:
        return [((1, first), (2, second)) for first, second in self.pairs]


def contrastive_loss(
    embeddings: Mapping[ViewKey, torch.Tensor], pairs: Sequence[tuple[ViewKey, ViewKey]], temperature: float
) -> torch.Tensor:
    """Equation 12 at one stage. The other scenes of the batch are the negatives."""
    return torch.stack(
        [info_nce(embeddings[one], embeddings[other], temperature) for one, other in pairs]
    ).sum()


def spatial_loss(attention: torch.Tensor, masks: torch.Tensor, masked_weight: float) -> torch.Tensor:
    """Equations 13 and 14, for N,1,h,w attention and N,H,W masks. A weight of 1 is equation 14 as printed."""
    masked = functional.adaptive_max_pool2d(masks[:, None].float(), attention.shape[-2:]) > 0
    errors = (attention.float() - torch.where(masked, MASKED_TARGET, VISIBLE_TARGET)) ** 2
    weights = torch.where(masked, masked_weight, 1.0)
    return (weights * errors).sum() / weights.sum()


def channel_loss(
    attention: Mapping[ViewKey, torch.Tensor], pairs: Sequence[tuple[ViewKey, ViewKey]]
) -> torch.Tensor:
    """Equation 16, averaged over the positive pairs."""
    errors = [functional.mse_loss(attention[one].float(), attention[other].float()) for one, other in pairs]
    return torch.stack(errors).mean()
