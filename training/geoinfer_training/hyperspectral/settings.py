"""The tables of a hyperspectral recipe. Symbols in comments are the paper's."""

from typing import Literal

from pydantic import Field

from geoinfer.models.graph_card import GraphSettings
from geoinfer_training.loop import LoopSettings
from geoinfer_training.recipe import Settings


class ProtocolSettings(Settings):
    """`share` of each class trains, and `runs` seeds are tried, unless `split` is "all"."""

    split: Literal["all", "random", "disjoint"] = "all"
    share: float = Field(default=0.01, gt=0, lt=1)
    runs: int = Field(default=5, ge=1, le=100)
    validation_share: float = Field(default=0.25, ge=0, le=0.5)


class SpectraSettings(Settings):
    components: int = Field(default=40, ge=1, le=512)
    discriminants: int = Field(default=8, ge=1)
    drift: float = Field(default=0.03, ge=0, le=1)


class NetworkSettings(Settings):
    width: int = Field(default=64, ge=4, le=1024)
    kernels: tuple[Literal[1, 3, 5, 7, 9], ...] = Field(default=(3, 5), min_length=1, max_length=8)

    @property
    def halo(self) -> int:
        return sum(kernel // 2 for kernel in self.kernels)


class ReliabilitySettings(Settings):
    floor: float = Field(default=0.2, ge=0, le=1)  # r_min
    sensitivity: float = Field(default=1.0, ge=0)  # eta
    max_correction: float = Field(default=0.1, ge=0)  # Delta_r
    mix: float = Field(default=0.5, ge=0, le=1)  # beta of section 3.4


class FusionSettings(Settings):
    cnn_weight: float = Field(default=0.4, ge=0)  # alpha
    gcn_weight: float = Field(default=0.6, ge=0)  # beta of section 3.6
    max_offset: float = Field(default=0.2, ge=0)  # Delta_max


class ContrastSettings(Settings):
    weight: float = Field(default=0.1, ge=0)  # lambda_con
    temperature: float = Field(default=0.1, gt=0)  # tau
    warmup_epochs: int = Field(default=3, ge=0)  # T_w


class ClassificationSettings(Settings):
    smoothing: float = Field(default=0.1, ge=0, lt=1)
    branch_weight: float = Field(default=0.25, ge=0)


class BatchSettings(Settings):
    """An epoch is one pass over the labels, in `min_steps` to `max_steps` batches."""

    labels: int = Field(default=256, ge=2, le=16384)
    superpixel_samples: int = Field(default=6000, ge=1)
    rarest_share: float = Field(default=0.01, ge=0, le=1)
    min_steps: int = Field(default=4, ge=1)
    max_steps: int = Field(default=32, ge=1)


class HyperspectralSettings(Settings):
    trainer: Literal["graph"] = "graph"
    protocol: ProtocolSettings = ProtocolSettings()
    spectra: SpectraSettings = SpectraSettings()
    graph: GraphSettings = GraphSettings()
    network: NetworkSettings = NetworkSettings()
    reliability: ReliabilitySettings = ReliabilitySettings()
    fusion: FusionSettings = FusionSettings()
    contrast: ContrastSettings = ContrastSettings()
    classification: ClassificationSettings = ClassificationSettings()
    batch: BatchSettings = BatchSettings()
    loop: LoopSettings = LoopSettings()
