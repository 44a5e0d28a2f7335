"""Self-supervised pre-training on two dates of the same places."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import nn

from geoinfer_training.aerial.augmentation import AugmentationSettings
from geoinfer_training.aerial.encoder import Encoder, EncoderSettings
from geoinfer_training.aerial.losses import (
    LossSettings,
    ViewKey,
    channel_loss,
    contrastive_loss,
    spatial_loss,
)
from geoinfer_training.aerial.pairs import REGISTRATIONS, Pair, PairSettings, read_dates, register_pairs
from geoinfer_training.aerial.pictures import to_tensor
from geoinfer_training.aerial.registration import RegistrationSettings
from geoinfer_training.aerial.views import ViewSettings, draw_views
from geoinfer_training.aerial.weights import save_weights, starting_encoder
from geoinfer_training.errors import TrainingError
from geoinfer_training.job import Job
from geoinfer_training.loop import LoopSettings, fit
from geoinfer_training.method import Batch, Epoch, Method
from geoinfer_training.recipe import Settings
from geoinfer_training.run import WEIGHTS, open_run

log = logging.getLogger(__name__)

EMBEDDING_SIZE = 256


class PretrainingSettings(Settings):
    trainer: Literal["pretrain"]
    batch_size: int = Field(default=32, ge=2)
    pairs: PairSettings = PairSettings()
    registration: RegistrationSettings = RegistrationSettings()
    views: ViewSettings = ViewSettings()
    augmentation: AugmentationSettings = AugmentationSettings()
    encoder: EncoderSettings = EncoderSettings()
    losses: LossSettings = LossSettings()
    loop: LoopSettings = LoopSettings()

    @model_validator(mode="after")
    def _check_window_fits(self) -> Self:
        if self.views.window > self.pairs.tile:
            raise ValueError("views.window must not exceed pairs.tile")
        return self


class Pretraining(Method):
    def __init__(self, encoder: Encoder, pairs: list[Pair], settings: PretrainingSettings) -> None:
        self.encoder, self.pairs, self.settings = encoder, pairs, settings
        self.heads = nn.ModuleList(_projection_head(width) for width in encoder.widths)
        self.network = nn.ModuleDict({"encoder": encoder, "heads": self.heads})
        self.network.to(memory_format=torch.channels_last)
        self.batch_size = min(settings.batch_size, len(pairs))
        # Whole batches of one pass, so that no pair is its own negative.
        self.steps_per_epoch = len(pairs) // self.batch_size
        self.keys = sorted({key for pair in settings.losses.view_pairs for key in pair})

    def batches(self, epoch: Epoch) -> Iterator[Batch]:
        """Only the views that a loss uses, one after another."""
        settings = self.settings
        for indices in epoch.shuffled(len(self.pairs), self.batch_size):
            drawn = [
                draw_views(self.pairs[i], settings.views, settings.augmentation, epoch.rng) for i in indices
            ]
            views = [scene[date - 1][level - 1] for date, level in self.keys for scene in drawn]
            yield {
                "pictures": np.stack([view.picture for view in views]),
                "masks": np.stack([view.mask for view in views]),
            }

    def losses(self, batch: Batch, epoch: int) -> dict[str, torch.Tensor]:
        """The terms of equation 20."""
        settings, pairs = self.settings.losses, self.settings.losses.view_pairs
        maps, attentions = self.encoder(to_tensor(batch["pictures"]))
        terms = {
            "contrastive": [
                contrastive_loss(self._by_view(head(features.mean(dim=(2, 3)))), pairs, settings.temperature)
                for head, features in zip(self.heads, maps, strict=True)
            ],
            "spatial": [
                settings.spatial_weight * spatial_loss(spatial, batch["masks"], settings.masked_weight)
                for spatial, _ in attentions
            ],
            "channel": [
                settings.channel_weight * channel_loss(self._by_view(channel), pairs)
                for _, channel in attentions
            ],
        }
        return {name: torch.stack(stages).sum() for name, stages in terms.items() if stages}

    def _by_view(self, stacked: torch.Tensor) -> dict[ViewKey, torch.Tensor]:
        return dict(zip(self.keys, stacked.chunk(len(self.keys)), strict=True))


def pretrain_encoder(job: Job, later: str) -> dict[str, Any]:
    """`job.source` is the earlier date."""
    settings = job.recipe.parse(PretrainingSettings)
    torch.manual_seed(job.seed)  # New attention modules start at random.
    encoder = starting_encoder(settings.encoder, job.init)
    dates = read_dates(job.source, later, job.reading, settings.pairs, job.seed)
    with open_run(job, settings, dates.digest) as run:
        pairs, unregistered = register_pairs(dates, settings.registration, run)
        log.info("Registered %d of %d pairs.", len(pairs), len(dates.pictures))
        if len(pairs) < 2:
            raise TrainingError(
                f"Only {len(pairs)} of the {len(dates.pictures)} pairs of {job.source} and {later} could be "
                "registered, and pre-training needs two. Check that both dates show the same places."
            )
        del dates  # The pairs hold aligned copies.
        method = Pretraining(encoder, pairs, settings)
        history = fit(method, settings.loop, run)
        if not run.process.is_main:
            return {}
        save_weights(run.folder / WEIGHTS, method.network, encoder)
        return run.finish(
            {
                "weights": str(run.folder / WEIGHTS),
                "registration": str(run.folder / REGISTRATIONS),
                "registered": len(pairs),
                "unregistered": unregistered,
                "median_inliers": float(np.median([len(pair.inliers) for pair in pairs])),
                "losses": history[-1]["losses"],
            }
        )


def _projection_head(width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, EMBEDDING_SIZE, bias=False),
        nn.BatchNorm1d(EMBEDDING_SIZE),
        nn.ReLU(),
        nn.Linear(EMBEDDING_SIZE, EMBEDDING_SIZE),
    )
