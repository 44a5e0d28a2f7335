"""The recipe of a window classifier. docs/training.md explains each setting."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from geoinfer_training.loop import LoopSettings
from geoinfer_training.multispectral.degradation import TrainingCorruption
from geoinfer_training.recipe import Settings

Backbone = Literal[
    "dense", "resnet18_trunk", "resnet18", "resnet50", "efficientnet_b0", "convnext_tiny", "swin_tiny"
]
Variant = Literal[
    "ms_only", "group_cl", "group_rc", "group_cl_rc", "corrupt_train", "supcon", "paired_infonce", "combined"
]


class DataSettings(Settings):
    bands: tuple[str, ...] = ()
    batch_size: int = Field(default=32, ge=2)
    validation_share: float = Field(default=0.2, ge=0, le=0.5)
    window: int = Field(default=48, ge=16, le=256, multiple_of=8)
    windows_per_class: int = Field(default=300, ge=1, le=100_000)


class ExtraSettings(Settings):
    """Further training data. Paths count from the folder that holds the source."""

    pictures: str = ""
    picture_range: tuple[float, float] = (0.0, 1.0)
    picture_batch_size: int = Field(default=48, ge=2)
    unlabelled_l2a: str = ""
    unlabelled_batch_size: int = Field(default=8, ge=2)
    unlabelled_from_epoch: int = Field(default=3, ge=2)
    unlabelled_confidence: float = Field(default=0.9, ge=0, le=1)


class AugmentationSettings(Settings):
    shift: int = Field(default=4, ge=0, le=64)
    jitter: float = Field(default=0.0, ge=0, le=0.5)
    atmosphere: float = Field(default=0.0, ge=0, le=1)
    picture_strength: float = Field(default=0.5, ge=0, le=1)


class NetworkSettings(Settings):
    backbone: Backbone = "dense"
    rgb_backbone: Backbone | None = None
    pretrained: bool = False
    dimension: int = Field(default=256, ge=8, le=4096)


class PairWeights(Settings):
    rgb_ms: float = Field(default=0.1, ge=0)
    vis_nir: float = Field(default=0.1, ge=0)
    vis_swir: float = Field(default=0.1, ge=0)
    nir_swir: float = Field(default=0.1, ge=0)


class ObjectiveSettings(Settings):
    variant: Variant = "group_cl_rc"
    corruption: TrainingCorruption = "kdrop"
    descriptor: Literal["three_group", "red_edge"] = "three_group"
    arcface_scale: float = Field(default=30.0, gt=0)
    arcface_margin: float = Field(default=0.2, ge=0, le=1)
    temperature: float = Field(default=0.07, gt=0)
    pair_weights: PairWeights = PairWeights()
    warm_epochs: int = Field(default=2, ge=0)
    ramp_epochs: int = Field(default=5, ge=1)
    relation_weight: float = Field(default=1.0, ge=0)
    baseline_weight: float = Field(default=0.2, ge=0)
    report_deformation: bool = True


class CardSettings(Settings):
    name: str = ""
    trained_on: str = ""
    precision: Literal["fp32", "int8"] = "fp32"


class WindowSettings(Settings):
    trainer: Literal["window"] = "window"
    data: DataSettings = DataSettings()
    extra: ExtraSettings = ExtraSettings()
    augmentation: AugmentationSettings = AugmentationSettings()
    network: NetworkSettings = NetworkSettings()
    objective: ObjectiveSettings = ObjectiveSettings()
    loop: LoopSettings = LoopSettings()
    card: CardSettings = CardSettings()
