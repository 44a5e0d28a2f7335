"""How the dense network learns a user's classes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from geoinfer.labels import UNLABELLED
from geoinfer.quality.metrics import Confusion
from geoinfer_training.loop import LoopSettings
from geoinfer_training.method import Batch, Epoch, Method
from geoinfer_training.multispectral.degradation import degrade
from geoinfer_training.multispectral.dense.examples import UserData
from geoinfer_training.multispectral.dense.groups import GroupObjective, GroupSettings, has_groups
from geoinfer_training.multispectral.dense.legend import VISIBLE
from geoinfer_training.multispectral.dense.network import DenseNetwork
from geoinfer_training.multispectral.dense.scoring import cell_logits, pixel_logits
from geoinfer_training.multispectral.dense.sensor import turn
from geoinfer_training.recipe import Settings


class FinetuneSettings(Settings):
    trainer: Literal["dense"]
    task: Literal["finetune"] = "finetune"
    pretrained: bool = True
    validation_share: float = Field(default=0.2, ge=0, le=0.5)
    batch_size: int = Field(default=24, ge=2, le=4096)
    steps_per_epoch: int = Field(default=40, ge=1)
    pretrained_rate: float = Field(default=0.1, ge=0, le=1)
    jitter: float = Field(default=0.06, ge=0, le=1)
    degraded_share: float = Field(default=0.2, ge=0, le=1)
    precision: Literal["fp32", "int8"] = "int8"
    loop: LoopSettings = LoopSettings()
    groups: GroupSettings = GroupSettings()


class FinetuneMethod(Method):
    def __init__(
        self, dense: DenseNetwork, data: UserData, settings: FinetuneSettings, pretrained: bool
    ) -> None:
        self.dense, self.data, self.settings, self.pretrained = dense, data, settings, pretrained
        self.network = nn.ModuleDict({"dense": dense})
        self.groups = None
        if has_groups(data.bands):
            self.groups = self.network["groups"] = GroupObjective(
                data.bands, len(data.classes), settings.groups
            )
        self.steps_per_epoch = settings.steps_per_epoch
        self._by_class = data.train.by_class(len(data.classes))

    @property
    def optional_bands(self) -> tuple[str, ...]:
        """The bands that training sometimes takes away."""
        degrades = self.settings.degraded_share and self.data.bands[: len(VISIBLE)] == VISIBLE
        return self.data.bands[len(VISIBLE) :] if degrades else ()

    def rate_factor(self, parameter_name: str) -> float:
        is_new = not self.pretrained or parameter_name.startswith(("dense.classifier", "groups"))
        return 1.0 if is_new else self.settings.pretrained_rate

    def batches(self, epoch: Epoch) -> Iterator[Batch]:
        groups, rng = self.settings.groups, epoch.rng
        for step in count():
            batch = self.draw(epoch.share(self.settings.batch_size), rng)
            if self.groups and step % groups.every == 0:
                clean = batch["values"][: groups.crops]
                batch["degraded"] = degrade(clean, self.data.bands, groups.corruption, rng)
            yield batch

    def draw(self, size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Every class is drawn equally often, however little of it is labelled."""
        tiles, labels = [], []
        for holders in rng.integers(len(self._by_class), size=size):
            tile, tile_labels = self.data.train.tile(rng.choice(self._by_class[holders]), rng)
            symmetry = int(rng.integers(8))
            light = rng.standard_normal() + rng.standard_normal((len(tile), 1, 1), np.float32) / 3
            tile = turn(tile, symmetry) * np.exp(self.settings.jitter * light)
            if self.optional_bands and rng.random() < self.settings.degraded_share:
                tile = self._degrade(tile, rng)
            tiles.append(tile)
            labels.append(turn(tile_labels, symmetry))
        return {"values": np.stack(tiles), "labels": np.stack(labels).astype(np.int64)}

    def _degrade(self, tile: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < 0.25:
            tile[len(VISIBLE) :] = 0
            return tile
        return degrade(tile[None], self.data.bands, "all", rng)[0]

    def losses(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        values, labels = batch["values"], batch["labels"]
        counts = torch.bincount(labels[labels != UNLABELLED], minlength=len(self.data.classes))
        terms = {
            "pixels": functional.cross_entropy(
                pixel_logits(self.dense(values)),
                labels,
                counts.clamp(min=1).rsqrt(),
                ignore_index=UNLABELLED,
                label_smoothing=0.01,
            )
        }
        if self.groups and "degraded" in batch:
            crops, middle = len(batch["degraded"]), labels.shape[-1] // 2
            terms |= self.groups(
                self.dense, values[:crops], batch["degraded"], labels[:crops, middle, middle], epoch
            )
        return terms

    def validate(self, device: torch.device) -> dict[str, float]:
        if not self.data.validation:
            return {}
        logits, labels = self.data.validation.answers(partial(cell_logits, self.dense))
        confusion = Confusion.of(labels, logits.argmax(1), len(self.data.classes))
        return {"macro_f1": confusion.macro_f1, "accuracy": confusion.accuracy}
