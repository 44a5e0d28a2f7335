"""How well predicted classes and confidences agree with reference classes. Classes count from 0."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

CALIBRATION_BINS = 15


@dataclass(frozen=True, eq=False)
class Confusion:
    """Counts with a row for each reference class and a column for each predicted class."""

    counts: np.ndarray

    @classmethod
    def of(cls, reference: np.ndarray, predicted: np.ndarray, class_count: int) -> Confusion:
        pairs = np.ravel_multi_index((np.ravel(reference), np.ravel(predicted)), (class_count, class_count))
        return cls(np.bincount(pairs, minlength=class_count**2).reshape(class_count, class_count))

    def __add__(self, other: Confusion) -> Confusion:
        return Confusion(self.counts + other.counts)

    @property
    def support(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    @property
    def precision(self) -> np.ndarray:
        return _share(self.counts.diagonal(), self.counts.sum(axis=0))

    @property
    def recall(self) -> np.ndarray:
        return _share(self.counts.diagonal(), self.support)

    @property
    def f1(self) -> np.ndarray:
        return _share(2 * self.counts.diagonal(), self.support + self.counts.sum(axis=0))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that the reference holds."""
        return float(self.f1[self.support > 0].mean())

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa, which is undefined when both sides hold one and the same class."""
        shares = self.counts / self.counts.sum()
        chance = float(shares.sum(axis=0) @ shares.sum(axis=1))
        return None if chance == 1 else (self.accuracy - chance) / (1 - chance)

    def summary(self, names: Sequence[str]) -> dict[str, Any]:
        """Every figure, as plain values."""
        columns = {"precision": self.precision, "recall": self.recall, "f1": self.f1, "support": self.support}
        return {
            "accuracy": self.accuracy,
            "macro_f1": self.macro_f1,
            "kappa": self.kappa,
            "classes": {
                name: {figure: values[index].item() for figure, values in columns.items()}
                for index, name in enumerate(names)
            },
            "confusion": self.counts.tolist(),
        }


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = CALIBRATION_BINS) -> float:
    """Expected calibration error: the gap between confidence and accuracy, averaged over equal bins."""
    confidence = np.ravel(confidence).astype(np.float64)
    which = np.clip(np.ceil(confidence * bins).astype(int) - 1, 0, bins - 1)
    return float(np.abs(np.bincount(which, weights=np.ravel(correct) - confidence)).sum() / confidence.size)


def summarise(probabilities: np.ndarray, reference: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    """Every figure for N,K probabilities against N reference classes."""
    predicted = probabilities.argmax(axis=1)
    return {
        "samples": len(reference),
        "calibration_error": calibration_error(probabilities.max(axis=1), predicted == reference),
        **Confusion.of(reference, predicted, len(names)).summary(names),
    }


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
