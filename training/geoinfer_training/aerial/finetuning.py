"""Supervised fine-tuning and linear probing (section 4.2 of the paper)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch

from geoinfer_training.aerial.augmentation import draw_placement, place, rephotograph
from geoinfer_training.aerial.blank_ground import draw_blank_ground
from geoinfer_training.aerial.classifier import Classifier
from geoinfer_training.aerial.data import Data, Samples
from geoinfer_training.aerial.pictures import to_tensor
from geoinfer_training.aerial.quarters import Quarters
from geoinfer_training.aerial.settings import FinetuningSettings
from geoinfer_training.method import Batch, Epoch, Method

OTHER = "Other"
MAX_STRIP = 0.45
_BATCH = 32


class Finetuning(Method):
    network: Classifier

    def __init__(
        self, network: Classifier, data: Data, quarters: Quarters | None, settings: FinetuningSettings
    ) -> None:
        self.network = network.to(memory_format=torch.channels_last)
        self.data, self.quarters, self.settings = data, quarters, settings
        self.names = np.array([entry.name for entry in data.classes])
        self.steps_per_epoch = settings.steps_per_epoch or -(-len(data.train) // settings.batch_size)
        # Small classes are repeated up to the size of the largest: the area that a user drew is no prior.
        members = [
            np.flatnonzero(data.train.chips.labels == label) for label in np.unique(data.train.chips.labels)
        ]
        self.balanced = np.concatenate([np.resize(indices, max(map(len, members))) for indices in members])

    def batches(self, epoch: Epoch) -> Iterator[Batch]:
        rng = epoch.rng
        for places in epoch.shuffled(len(self.balanced), self.settings.batch_size):
            drawn, allowed = zip(*(self._draw(index, rng) for index in self.balanced[places]), strict=True)
            pictures = np.stack([self._vary(picture, rng) for picture in drawn])
            strips = self._paste_strips(pictures, rng)
            yield {"pictures": pictures, "allowed": np.stack(allowed), "strips": strips}

    def losses(self, batch: Batch, epoch: int) -> dict[str, torch.Tensor]:
        """Equation 21, where a label may allow several classes and a collage has two labels."""
        scores = self._logits(batch["pictures"]).float().log_softmax(dim=1)
        own, pasted = (
            -scores.masked_fill(~allowed, -torch.inf).logsumexp(dim=1)
            for allowed in (batch["allowed"], batch["allowed"].roll(1, dims=0))
        )
        surprise = torch.lerp(own, pasted, batch["strips"]).mean()
        return {"cross_entropy": torch.lerp(surprise, -scores.mean(), self.settings.label_smoothing)}

    def validate(self, device: torch.device) -> dict[str, float]:
        samples = self.data.validation
        if not samples:
            return {}
        return {
            "accuracy": float(np.mean(self.logits(samples, device).argmax(axis=1) == samples.chips.labels))
        }

    def rate_factor(self, parameter_name: str) -> float:
        return self.settings.encoder_rate if parameter_name.startswith("encoder.") else 1.0

    @torch.no_grad()
    def logits(self, samples: Samples, device: torch.device) -> np.ndarray:
        parts = np.array_split(np.arange(len(samples)), -(-len(samples) // _BATCH))
        batches = (torch.as_tensor(samples.windows(part), device=device) for part in parts)
        return torch.cat([self._logits(batch) for batch in batches]).float().cpu().numpy()

    def _logits(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.network.score(self.network.encoder(to_tensor(pictures)).maps[-1])

    def _draw(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A picture and the classes that are right for it. Now and then another stands in for `index`."""
        lot = rng.random() - self.settings.mix.blank
        if lot < 0:
            return draw_blank_ground(self.settings.data.window, rng), self.names == OTHER
        if self.quarters and self.settings.quarters and lot < self.settings.quarters.share:
            index = rng.choice(len(self.quarters.chances), p=self.quarters.chances)
            return self.quarters.pictures[index], self.quarters.allowed[index]
        return self.data.train.picture(index), self.names == self.names[self.data.train.chips.labels[index]]

    def _vary(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        window, augmentation = self.settings.data.window, self.settings.augmentation
        if rng.random() < self.settings.mix.plain:
            margin = (len(picture) - window) // 2
            centre = picture[margin : margin + window, margin : margin + window]
            return np.rot90(centre[:: rng.choice((-1, 1))], int(rng.integers(4)))
        placement = draw_placement(len(picture), window, augmentation, rng)
        return rephotograph(place(picture, placement, window), augmentation, rng)

    def _paste_strips(self, pictures: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Cover an edge of some pictures with the middle of the one before. Gives the shares covered."""
        count, window = pictures.shape[:2]
        widths = rng.integers(MAX_STRIP * window, size=count) * (
            rng.random(count) < self.settings.mix.collage
        )
        for picture, source, width in zip(pictures, np.roll(pictures, 1, axis=0), widths, strict=True):
            np.rot90(picture, int(rng.integers(4)))[:width] = source[(window - width) // 2 :][:width]
        return (widths / window).astype(np.float32)
