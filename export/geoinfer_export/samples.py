"""Inputs that stand for a model's real use, and what a graph answers to them."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from geoinfer.engine.logits import softmax

UNKNOWN = -1
MAX_EXAMPLES = 1024
# An int8 range is the mean of the calls' extremes, so calls are small and alike.
BATCH, BATCH_PIXELS = 8, 2**19

Call = tuple[np.ndarray, ...]


def few_of(count: int) -> slice:
    """As many of `count` validation examples as are worth keeping, from all along them."""
    return slice(None, None, count // MAX_EXAMPLES + 1)


@dataclass(frozen=True)
class Samples:
    """The inputs of each call of a graph.

    `labels` has an array of class indices for each call: one for each sample, or for each of its cells.
    """

    calls: Sequence[Call] = ()
    labels: Sequence[np.ndarray] = ()

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray | None = None) -> Samples:
        """From reflectance shaped N,C,H,W."""
        if not len(values):
            return cls()
        labels = np.full(len(values), UNKNOWN) if labels is None else labels
        size = max(1, min(BATCH, BATCH_PIXELS // (values.shape[2] * values.shape[3])))
        parts = [slice(start, start + size) for start in range(0, len(values), size)]
        calls = [(np.ascontiguousarray(values[part], np.float32),) for part in parts]
        return cls(calls, [labels[part] for part in parts])

    @classmethod
    def unlabelled(cls, calls: Sequence[Call]) -> Samples:
        return cls(calls, [np.full(len(call[0]), UNKNOWN) for call in calls])

    def __bool__(self) -> bool:
        return bool(self.calls)

    def __add__(self, other: Samples) -> Samples:
        return Samples([*self.calls, *other.calls], [*self.labels, *other.labels])

    @property
    def pixels(self) -> int:
        return sum(call[0].size // call[0].shape[1] for call in self.calls)

    def thinned(self, max_bytes: int) -> Samples:
        """Evenly spaced calls that take about `max_bytes` at most."""
        step = max(1, -(-sum(array.nbytes for call in self.calls for array in call) // max_bytes))
        return Samples(self.calls[::step], self.labels[::step])


@dataclass(frozen=True)
class Answers:
    """A row of `logits`, and a label, for each window or cell. `seconds` are those of one core."""

    logits: np.ndarray
    labels: np.ndarray
    seconds: float

    @classmethod
    def of(cls, run: Callable[..., np.ndarray], samples: Samples) -> Answers:
        started = time.thread_time()
        results = [np.moveaxis(run(*call), 1, -1) for call in samples.calls]
        seconds = max(time.thread_time() - started, time.get_clock_info("thread_time").resolution)
        labels = [
            np.broadcast_to(known.T, result.shape[-2::-1]).T.ravel()
            for known, result in zip(samples.labels, results, strict=True)
        ]
        logits = np.concatenate([result.reshape(-1, result.shape[-1]) for result in results])
        return cls(logits, np.concatenate(labels), seconds)

    @property
    def accuracy(self) -> float | None:
        known = self.labels != UNKNOWN
        return float((self.logits[known].argmax(1) == self.labels[known]).mean()) if known.any() else None

    def agreement(self, other: Answers) -> float:
        """The share given the same class. Scores that are not numbers agree with nothing."""
        same = self.logits.argmax(1) == other.logits.argmax(1)
        return float((same & np.isfinite(self.logits + other.logits).all(1)).mean())

    def moved(self, other: Answers) -> float:
        """The mean share of probability that goes to other classes."""
        return float(np.abs(softmax(self.logits, 1) - softmax(other.logits, 1)).sum(1).mean() / 2)
