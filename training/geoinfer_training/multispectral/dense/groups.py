"""The Group-CL-RC objective for the dense network, on small crops beside each batch.

The one network is both encoders: given only the visible bands, it is the RGB encoder. The heads
here serve training alone and are not exported.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from geoinfer.quality.corruptions import target_channels
from geoinfer_training.contrastive import cosine_similarities
from geoinfer_training.multispectral import losses
from geoinfer_training.multispectral.degradation import TrainingCorruption
from geoinfer_training.multispectral.dense.network import ALIGNMENT, HALO, HEAD_WIDTH, DenseNetwork
from geoinfer_training.recipe import Settings

CROP = ALIGNMENT + 2 * HALO
EMBEDDING = 64
PAIRS = ("rgb_ms", "vis_nir", "vis_swir", "nir_swir")
TEMPERATURE, ARCFACE_SCALE, ARCFACE_MARGIN = 0.07, 30.0, 0.2


class GroupSettings(Settings):
    """The [groups] table. `crops` of them join one step in `every`."""

    crops: int = Field(default=12, ge=2)
    every: int = Field(default=4, ge=1)
    descriptor: Literal["three_group", "red_edge"] = "red_edge"
    corruption: TrainingCorruption = "all"
    arcface: float = Field(default=0.01, ge=0)
    contrast: float = Field(default=0.005, ge=0)
    consistency: float = Field(default=0.1, ge=0)
    warm_epochs: int = Field(default=1, ge=0)
    ramp_epochs: int = Field(default=4, ge=1)


def has_groups(bands: Sequence[str]) -> bool:
    return all(target_channels(group, bands) for group in losses.DESCRIPTORS["three_group"])


def middle_crop(values: Tensor) -> Tensor:
    top, left = ((size - CROP) // 2 for size in values.shape[-2:])
    return values[..., top : top + CROP, left : left + CROP]


class GroupObjective(nn.Module):
    def __init__(self, bands: Sequence[str], classes: int, settings: GroupSettings) -> None:
        super().__init__()
        self.bands, self.settings = bands, settings
        self.groups = [
            group for group in losses.DESCRIPTORS[settings.descriptor] if target_channels(group, bands)
        ]
        self.project_ms, self.project_rgb = (nn.Linear(HEAD_WIDTH, EMBEDDING) for _ in range(2))
        self.fuse = nn.Sequential(
            nn.Linear(2 * EMBEDDING, EMBEDDING), nn.GELU(), nn.Linear(EMBEDDING, EMBEDDING)
        )
        self.prototypes = nn.Parameter(torch.randn(classes, EMBEDDING) / EMBEDDING**0.5)

    def forward(
        self, network: DenseNetwork, clean: Tensor, degraded: Tensor, labels: Tensor, epoch: int
    ) -> dict[str, Tensor]:
        """`labels` are the classes at the middle of the N,C,H,W samples, negative where unknown."""
        settings, clean, degraded = self.settings, middle_crop(clean), middle_crop(degraded)
        # No corruption touches the visible bands, so their view is encoded once.
        views = [clean, *(losses.group_view(clean, self.bands, group) for group in self.groups)]
        views += [losses.group_view(degraded, self.bands, group) for group in self.groups[1:]]
        features = network.features(torch.cat(views)).mean((2, 3)).unflatten(0, (len(views), -1))
        full, *parts = self.project_ms(features)
        groups, damaged = parts[: len(self.groups)], [parts[0], *parts[len(self.groups) :]]
        embeddings = dict(zip(self.groups, groups, strict=True), ms=full, rgb=self.project_rgb(features[1]))

        known = labels >= 0
        cosines = cosine_similarities(self.fuse(torch.cat([embeddings["rgb"], full], 1)), self.prototypes)
        logits = losses.arcface_logits(cosines[known], labels[known], ARCFACE_SCALE, ARCFACE_MARGIN)
        arcface = functional.cross_entropy(logits, labels[known], reduction="sum") / len(labels)
        ramp = losses.contrast_ramp(epoch, settings.warm_epochs, settings.ramp_epochs)
        weights = dict.fromkeys(PAIRS, settings.contrast * ramp)
        return {
            "arcface": settings.arcface * arcface,
            "group_contrast": losses.group_contrast(embeddings, weights, TEMPERATURE),
            "relation_consistency": settings.consistency * losses.relation_consistency(groups, damaged),
        }
