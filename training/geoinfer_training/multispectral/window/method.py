"""The window classifier as a method of the training loop."""

from __future__ import annotations

import logging
from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import softmax

from geoinfer.quality.metrics import Confusion
from geoinfer_training.chip_sets import Chips
from geoinfer_training.loop import mixed_precision
from geoinfer_training.method import Batch, Epoch, Method
from geoinfer_training.multispectral.degradation import degrade
from geoinfer_training.multispectral.losses import group_view, relation_descriptor
from geoinfer_training.multispectral.window.augmentation import augment
from geoinfer_training.multispectral.window.data import PICTURE_ORDER, WindowData
from geoinfer_training.multispectral.window.network import WindowClassifier
from geoinfer_training.multispectral.window.objective import Objective
from geoinfer_training.multispectral.window.settings import WindowSettings

log = logging.getLogger(__name__)

_PIXELS_AT_ONCE = 64**3


class WindowMethod(Method):
    """An epoch is one pass over the pictures if there are any, and otherwise over the chips."""

    network: WindowClassifier

    def __init__(self, network: WindowClassifier, data: WindowData, settings: WindowSettings) -> None:
        self.network, self.data, self.settings = network, data, settings
        self.objective = Objective(settings.objective, data.sets.bands)
        if data.pictures:
            self.steps_per_epoch = -(-len(data.pictures) // settings.extra.picture_batch_size)
        else:
            self.steps_per_epoch = -(-len(data.sets.train) // settings.data.batch_size)

    def batches(self, epoch: Epoch) -> Iterator[Batch]:
        data, settings, bands, rng = self.data, self.settings, self.data.sets.bands, epoch.rng
        sources = [_draws(data.sets.train, settings.data.batch_size, epoch)]
        if guessed := self._label_unlabelled(epoch):
            sources.append(_draws(guessed, settings.extra.unlabelled_batch_size, epoch))
        pictures = _draws(data.pictures, settings.extra.picture_batch_size, epoch) if data.pictures else None
        for parts in zip(*sources, strict=True):
            values, labels = map(np.concatenate, zip(*parts, strict=True))
            batch = {"chips": augment(values, bands, settings.augmentation, rng), "labels": labels}
            if self.objective.needs_degraded_chips:
                batch["degraded"] = degrade(batch["chips"], bands, settings.objective.corruption, rng)
            if pictures:
                values, batch["picture_labels"] = next(pictures)
                strength = settings.augmentation.picture_strength
                batch["pictures"] = data.in_all_bands(
                    augment(values, PICTURE_ORDER, settings.augmentation, rng, strength)
                )
            yield batch

    def losses(self, batch: Batch, epoch: int) -> dict[str, torch.Tensor]:
        return self.objective(self.network, batch, epoch)

    def validate(self, device: torch.device) -> dict[str, float]:
        scores: dict[str, float] = {}
        for prefix, chips in self.validation_sets().items():
            predicted = self.logits(chips.values, device).argmax(axis=1)
            confusion = Confusion.of(chips.labels, predicted, len(self.data.sets.classes))
            scores |= {f"{prefix}macro_f1": confusion.macro_f1, f"{prefix}accuracy": confusion.accuracy}
        return scores

    def validation_sets(self) -> dict[str, Chips]:
        """By the prefix of their scores' names."""
        sets = {"": self.data.sets.validation, "picture_": self.data.validation_pictures}
        return {prefix: chips for prefix, chips in sets.items() if chips}

    def model_inputs(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Stored chips or pictures as float32 batches in all bands."""
        size = max(1, _PIXELS_AT_ONCE // values.shape[-1] ** 2)
        for start in range(0, len(values), size):
            batch = values[start : start + size].astype(np.float32)
            is_pictures = self.data.pictures and batch.shape[1] != len(self.data.sets.bands)
            yield self.data.in_all_bands(batch) if is_pictures else batch

    @torch.no_grad()
    def logits(self, values: np.ndarray, device: torch.device) -> np.ndarray:
        batches = (torch.from_numpy(batch).to(device) for batch in self.model_inputs(values))
        return torch.cat([self.network(batch).float().cpu() for batch in batches]).numpy()

    @torch.no_grad()
    def classes_and_relations(self, chips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each chip's class and its relation descriptor."""
        batch = torch.from_numpy(chips).to(self.network.prototypes.device)
        views = (group_view(batch, self.data.sets.bands, group) for group in self.objective.groups)
        relations = relation_descriptor([self.network.multispectral(view) for view in views])
        return self.network(batch).argmax(dim=1).cpu().numpy(), relations.cpu().numpy()

    def _label_unlabelled(self, epoch: Epoch) -> Chips | None:
        """Self-training: the unlabelled chips that the network is now sure of, with its answers."""
        extra, unlabelled, device = self.settings.extra, self.data.unlabelled, epoch.process.device
        if unlabelled is None or epoch.number < extra.unlabelled_from_epoch:
            return None
        self.network.eval()
        with mixed_precision(device, self.settings.loop.mixed_precision):
            probabilities = softmax(self.logits(unlabelled, device), axis=1)
        self.network.train()
        sure = probabilities.max(axis=1) >= extra.unlabelled_confidence
        labels = probabilities.argmax(axis=1)[sure]
        log.debug("Model-labelled chips by class: %s", np.bincount(labels).tolist())
        return Chips(unlabelled[sure], labels)


def _draws(chips: Chips, batch_size: int, epoch: Epoch) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return (
        (chips.values[indices], chips.labels[indices]) for indices in epoch.shuffled(len(chips), batch_size)
    )
