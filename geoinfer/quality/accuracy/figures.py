"""Accuracy from counts, and accuracy and area estimated from a probability sample."""

from __future__ import annotations

from typing import Any

import numpy as np

from geoinfer.quality.accuracy.design import Design
from geoinfer.quality.accuracy.matching import LEFT_OUT
from geoinfer.quality.estimation import Estimate
from geoinfer.quality.metrics import Confusion

Figures = dict[str, Any]


def counted_figures(confusion: Confusion) -> tuple[Figures, list[Figures]]:
    """Overall, and for each class. They describe the reference, not the map, so they have no margins."""
    columns = confusion.precision, confusion.counts.sum(axis=0), confusion.recall, confusion.support
    classes = [
        _entry("users_accuracy", None)
        | _entry("producers_accuracy", None)
        | _entry("share", None)
        | _entry("hectares", None)
        | {"users_accuracy": users if mapped else None, "producers_accuracy": producers if true else None}
        for users, mapped, producers, true in zip(*(column.tolist() for column in columns), strict=True)
    ]
    overall = {"overall_accuracy": confusion.accuracy, "overall_accuracy_margin": None, "area_matrix": None}
    return overall, classes


def estimated_figures(
    design: Design, mapped: np.ndarray, true: np.ndarray, class_count: int
) -> tuple[Figures, list[Figures]]:
    """As `counted_figures`, for the whole map. `mapped` and `true` are each point's classes."""
    sample, mapped, true = design.sample, mapped[design.used], true[design.used]
    on_map, total = mapped != LEFT_OUT, float(sample.weights.sum())
    classes = []
    for index in range(class_count):
        is_mapped, is_true = mapped == index, (true == index) & on_map
        part = sample.ratio(is_true, np.ones(len(true))) if design.in_hectares else None
        classes.append(
            _entry("users_accuracy", sample.ratio(is_mapped & is_true, is_mapped))
            | _entry("producers_accuracy", sample.ratio(is_mapped & is_true, is_true))
            | _entry("share", sample.ratio(is_true, on_map))
            | _entry("hectares", part and Estimate(total * part.value, total * part.margin))
        )
    areas = np.zeros((class_count, class_count))
    np.add.at(areas, (mapped[on_map], true[on_map]), sample.weights[on_map])
    overall = _entry("overall_accuracy", sample.ratio(mapped == true, on_map))
    return overall | {"area_matrix": (areas / areas.sum()).tolist()}, classes


def _entry(name: str, estimate: Estimate | None) -> Figures:
    return dict(zip((name, f"{name}_margin"), estimate or (None, None), strict=True))
