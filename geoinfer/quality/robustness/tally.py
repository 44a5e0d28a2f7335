"""Adding up what happened to one model's map, block by block."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from geoinfer.models.model import Model
from geoinfer.quality.degradation.damage import Condition
from geoinfer.quality.estimation import StratifiedSample
from geoinfer.quality.robustness.retention import summarise_scores
from geoinfer.quality.robustness.trial import UNMEASURED, Outcome

FRAGILE = 25  # per cent of the corruptions
LOST = "cloud or no data"


class ChangeTally:
    def __init__(self, model: Model, conditions: Sequence[Condition]) -> None:
        self._model, self._conditions = model, conditions
        classes = len(model.card.legend)
        self._changes = np.zeros((len(conditions), classes, classes + 1), np.int64)
        self._fragility = np.zeros(UNMEASURED + 1, np.int64)
        self._blocks: list[tuple[int, int]] = []

    @property
    def pixels(self) -> int:
        return int(self._changes[0].sum())

    def add(self, outcome: Outcome) -> None:
        self._changes += outcome.changes
        self._fragility += np.bincount(outcome.fragility.ravel(), minlength=UNMEASURED + 1)
        self._blocks.append((outcome.changes.trace(axis1=1, axis2=2).sum(), outcome.changes.sum()))

    def summary(self, block_count: int) -> dict[str, Any]:
        """`block_count` is how many blocks the map has, tested or not."""
        kept = self._changes.trace(axis1=1, axis2=2) / self.pixels
        summary = summarise_scores(self._conditions, kept.tolist(), clean=1.0)
        names = [*(entry.name for entry in self._model.card.legend), LOST]
        for row, changes in zip(summary["conditions"], self._changes, strict=True):
            row["largest_change"] = _largest_change(changes, names)
        return {
            "sha256": self._model.sha256,
            "pixels": self.pixels,
            **summary,
            "retention_margin": self._margin(block_count),
            "stable_share": float(self._fragility[0] / self.pixels),
            "fragile_share": float(self._fragility[FRAGILE + 1 : UNMEASURED].sum() / self.pixels),
            "legend": self._legend(),
            "classes": self._classes(names),
        }

    def _legend(self) -> dict[str, str]:
        """The colour of each class that is on any of the maps."""
        seen = self._changes.sum(axis=(0, 2)) + self._changes.sum(axis=(0, 1))[:-1]
        return {entry.name: entry.colour for entry in compress(self._model.card.legend, seen)}

    def _margin(self, block_count: int) -> float:
        kept, mapped = np.array(sorted(self._blocks), float).T
        unsampled = np.array([1 - len(kept) / block_count])
        estimate = StratifiedSample(np.zeros(len(kept), int), np.ones(len(kept)), unsampled).ratio(
            kept, mapped
        )
        return estimate.margin if estimate else 0.0

    def _classes(self, names: Sequence[str]) -> list[dict[str, Any]]:
        families = np.array([condition.family for condition in self._conditions])
        classes = []
        for index, entry in enumerate(self._model.card.legend):
            if not (pixels := int(self._changes[0, index].sum())):
                continue
            shares = self._changes[:, index] / pixels
            becomes = shares.mean(axis=0)
            classes.append(
                {
                    "name": entry.name,
                    "colour": entry.colour,
                    "share": pixels / self.pixels,
                    "retention": float(becomes[index]),
                    "corruptions": {
                        family: float(shares[families == family, index].mean())
                        for family in dict.fromkeys(families.tolist())
                    },
                    "becomes": {
                        names[other]: float(becomes[other])
                        for other in np.argsort(-becomes, kind="stable")
                        if other != index and becomes[other]
                    },
                }
            )
        return classes


def _largest_change(changes: np.ndarray, names: Sequence[str]) -> dict[str, Any] | None:
    moved = changes * (1 - np.eye(len(changes), len(names), dtype=np.int64))
    before, after = divmod(int(moved.argmax()), moved.shape[1])
    share = float(moved[before, after] / changes.sum())
    return {"from": names[before], "to": names[after], "share": share} if share else None
