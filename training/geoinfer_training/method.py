"""What a training method gives the loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from geoinfer_training.errors import TrainingError
from geoinfer_training.processes import Process

Batch = Mapping[str, Any]


@dataclass(frozen=True)
class Epoch:
    """One epoch in one process. `number` counts from 1, and `rng` differs between processes."""

    number: int
    seed: int
    process: Process
    rng: np.random.Generator

    def share(self, batch_size: int) -> int:
        """How many samples of a batch fall to each process."""
        if batch_size < 2 * self.process.count:
            raise TrainingError(
                f"A batch of {batch_size} leaves fewer than two samples for each of {self.process.count} "
                "processes. Raise the batch size or start fewer processes."
            )
        return batch_size // self.process.count

    def shuffled(self, count: int, batch_size: int) -> Iterator[np.ndarray]:
        """This process's share of endless batches of indices. Each pass holds every index once."""
        rng = np.random.default_rng([self.seed, self.number])
        share, order = self.share(batch_size), np.empty(0, np.int64)
        while True:
            while len(order) < batch_size:
                order = np.concatenate([order, rng.permutation(count)])
            yield order[self.process.rank * share :][:share]
            order = order[batch_size:]


class Method(ABC):
    """`network` holds every weight that is trained, including heads that only the losses use."""

    network: torch.nn.Module
    steps_per_epoch: int

    @abstractmethod
    def batches(self, epoch: Epoch) -> Iterable[Batch]:
        """At least `steps_per_epoch` batches. The loop turns their arrays into tensors on the device.

        Draw all randomness from `epoch.rng` or torch, so that a resumed run repeats an unbroken one.
        """

    @abstractmethod
    def losses(self, batch: Batch, epoch: int) -> dict[str, torch.Tensor]:
        """Named, weighted terms. Their sum is minimised."""

    def validate(self, device: torch.device) -> dict[str, float]:
        """Scores on held-out data, or none. The best epoch by the first score is kept, else the last."""
        return {}

    def rate_factor(self, parameter_name: str) -> float:
        """One parameter's learning rate, as a multiple of the recipe's."""
        return 1.0
