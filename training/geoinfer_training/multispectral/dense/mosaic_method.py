"""How the `sentinel2` model learns from mosaics."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from geoinfer_training.method import Batch, Epoch, Method
from geoinfer_training.multispectral.degradation import degrade
from geoinfer_training.multispectral.dense.chip import SIZE
from geoinfer_training.multispectral.dense.groups import GroupObjective, GroupSettings
from geoinfer_training.multispectral.dense.labelling import UNKNOWN, members
from geoinfer_training.multispectral.dense.legend import BANDS, NAMES
from geoinfer_training.multispectral.dense.mosaics import Mosaics
from geoinfer_training.multispectral.dense.network import DenseNetwork
from geoinfer_training.multispectral.dense.reference_data import ReferenceData
from geoinfer_training.multispectral.dense.scoring import cell_logits, pixel_logits, with_halo
from geoinfer_training.recipe import Settings

# No label says where a Highway chip's road is, but about this share of the chip must be mapped so.
ROAD, ROAD_SHARE = NAMES.index("Highway"), 0.07


class LossSettings(Settings):
    """The [losses] table: the weight of each term."""

    pixels: float = Field(ge=0)
    chip: float = Field(ge=0)
    road: float = Field(ge=0)
    agreement: float = Field(ge=0)
    level_agreement: float = Field(ge=0)
    chip_agreement: float = Field(ge=0)
    # Whether a chip's faultless view also moves towards the other, rather than only teaching it.
    mutual: bool
    # The power of the first view's scores that the second learns: over 1, it settles near-ties.
    sharpening: float = Field(ge=1)
    smoothing: float = Field(ge=0)


def allowed_probability(scores: Tensor, labels: Tensor) -> Tensor:
    """N,H,W: the probability that N,K,H,W scores give to the classes that each label allows."""
    bits = torch.arange(scores.shape[1], dtype=labels.dtype, device=labels.device)[:, None, None]
    return (scores * (labels[:, None] >> bits & 1)).sum(1)


class MosaicMethod(Method):
    def __init__(
        self,
        dense: DenseNetwork,
        mosaics: Mosaics,
        data: ReferenceData,
        weights: LossSettings,
        groups: GroupSettings,
        steps: int,
    ) -> None:
        self.dense, self.mosaics, self.data, self.weights = dense, mosaics, data, weights
        self.groups = GroupObjective(BANDS, len(NAMES), groups)
        self.network = nn.ModuleDict({"dense": dense, "groups": self.groups})
        self.steps_per_epoch = steps

    def batches(self, epoch: Epoch) -> Iterator[Batch]:
        rng, groups = epoch.rng, self.groups.settings
        for step in count():
            batch = self.mosaics.draw(rng)
            if step % groups.every == 0:
                chips = [self.mosaics.chip("l2a_chips", rng) for _ in range(groups.crops)]
                middles = [members(chip.labels[SIZE // 2, SIZE // 2]) for chip in chips]
                batch["middle"] = np.array([each[0] if len(each) == 1 else UNKNOWN for each in middles])
                batch["clean"] = np.stack([self.mosaics.view(chip, rng) for chip in chips])
                batch["degraded"] = degrade(batch["clean"], BANDS, groups.corruption, rng)
            yield batch

    def losses(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        cells = self.dense(batch["values"]).float().contiguous()
        # One pixel of each four, chosen at random, teaches the same edges at a quarter of the cost.
        down, right = torch.randint(2, (2,)).tolist()
        fine = pixel_logits(cells, 2).log_softmax(1)
        scores = fine.exp()
        right_answer = allowed_probability(scores, batch["labels"][:, down::2, right::2])
        shift = (batch["shift"] / 2).round().int().tolist()
        log_target = (self.weights.sharpening * fine[0].detach().roll(shift, (1, 2))).log_softmax(0)
        apart = (log_target.exp() * (log_target - fine[1])).sum(0)
        apart_by_chip = functional.avg_pool2d(apart[None], SIZE // 2)[0]
        log_scores = cells.log_softmax(1)
        terms = {
            "pixels": -self.weights.pixels * (right_answer + 1e-4).log().mean(),
            "smoothing": -self.weights.smoothing * log_scores.mean(),
            "agreement": self.weights.agreement * apart.mean(),
            "levels": self.weights.level_agreement * (apart_by_chip * batch["paired"]).mean(),
            **self._chip_terms(log_scores, batch["whole"]),
        }
        if "clean" in batch:
            terms |= self.groups(self.dense, batch["clean"], batch["degraded"], batch["middle"], epoch)
        return terms

    def _chip_terms(self, log_scores: Tensor, whole: Tensor) -> dict[str, Tensor]:
        side, whole = len(whole), whole.flatten().repeat(len(log_scores))
        # Pooled, so that single stray cells cannot stand for a road.
        blocks = functional.avg_pool2d(log_scores, 2).unflatten(3, (side, -1)).unflatten(2, (side, -1))
        chips = blocks.permute(0, 2, 4, 1, 3, 5).flatten(4).flatten(0, 2)
        surprise = functional.cross_entropy(chips.mean(2), whole, ignore_index=UNKNOWN, reduction="sum")
        faultless, delivered = chips.mean(2).log_softmax(1).chunk(2)
        faultless = faultless if self.weights.mutual else faultless.detach()
        apart = functional.kl_div(delivered, faultless, reduction="batchmean", log_target=True)
        likeliest = chips[whole == ROAD, ROAD].topk(round(ROAD_SHARE * chips.shape[2])).values
        return {
            "chips": self.weights.chip * surprise / len(whole),
            "chip_agreement": self.weights.chip_agreement * apart,
            "roads": -self.weights.road * likeliest.mean(1).sum() / len(whole),
        }

    def validate(self, device: torch.device) -> dict[str, float]:
        chips, labels = self.data.validation_chips, torch.from_numpy(self.data.validation_labels)
        cells = cell_logits(self.dense, with_halo(chips.values))
        return {
            "pixel_agreement": (labels >> pixel_logits(cells).argmax(1) & 1).float().mean().item(),
            "chip_accuracy": float((cells.mean((2, 3)).argmax(1).numpy() == chips.labels).mean()),
        }
