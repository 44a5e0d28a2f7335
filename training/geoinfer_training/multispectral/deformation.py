"""Relation deformation against the drop in macro-F1 (Group-CL-RC, section 5.10)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import StatisticsError, correlation, fmean, linear_regression
from typing import Any

import numpy as np

from geoinfer.quality.corruptions import TARGETS, target_channels
from geoinfer.quality.degradation.damage import Condition, condition_grid
from geoinfer.quality.metrics import Confusion
from geoinfer.quality.report import Chart, Charts, Section, Series, Table
from geoinfer.quality.robustness.wording import FAMILY_NAMES

MOST_CHIPS = 256
BATCH = 64
BUCKETS = ("low", "mid", "high")

# From N,C,H,W reflectance to each chip's class and its relation descriptor.
Predict = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def analyse_deformation(
    predict: Predict, chips: Any, labels: np.ndarray, bands: Sequence[str], seed: int = 0
) -> dict[str, Any]:
    """One point for each condition of the robustness grid, and the line through them.

    The deformation is equation 28: the mean squared distance between clean and damaged descriptors.
    """
    chosen = np.sort(np.random.default_rng(seed).permutation(len(labels))[:MOST_CHIPS])
    values, truth = np.asarray(chips[chosen], np.float32), np.asarray(labels)[chosen]

    def measure(condition: Condition | None) -> tuple[float, np.ndarray]:
        seen = values
        if condition is not None:
            seen = np.stack(
                [condition.draw(seed, index).apply(chip, bands) for index, chip in enumerate(values)]
            )
        answers = [predict(seen[start : start + BATCH]) for start in range(0, len(seen), BATCH)]
        classes, descriptors = (np.concatenate(part) for part in zip(*answers, strict=True))
        return Confusion.of(truth, classes, max(truth.max(), classes.max()) + 1).macro_f1, descriptors

    clean_f1, clean = measure(None)
    members = {
        tuple(bands[channel] for channel in target_channels(name, bands)): name for name in TARGETS[::-1]
    }
    targets = {name: own for own, name in reversed(members.items())}
    points = []
    for condition in condition_grid(targets, len(bands)):
        macro_f1, damaged = measure(condition)
        deformation = float(np.square(damaged - clean).sum(axis=1).mean())
        points.append(condition.summary() | {"deformation": deformation, "f1_drop": clean_f1 - macro_f1})

    families = dict.fromkeys(point["corruption"] for point in points)
    groups = {family: [point for point in points if point["corruption"] == family] for family in families}
    thirds = np.array_split(
        np.argsort([point["deformation"] for point in points], kind="stable"), len(BUCKETS)
    )
    return {
        "chips": len(chosen),
        "clean_macro_f1": clean_f1,
        "points": points,
        "corruptions": {name: _fit(group) for name, group in (groups | {"all": points}).items() if group},
        "buckets": {
            name: _fit([points[index] for index in third])
            for name, third in zip(BUCKETS, thirds, strict=True)
            if len(third)
        },
    }


def _fit(points: Sequence[dict[str, Any]]) -> dict[str, Any]:
    x, y = ([point[name] for point in points] for name in ("deformation", "f1_drop"))
    fit = {
        "points": len(points),
        "deformation": fmean(x),
        "f1_drop": fmean(y),
        "slope": None,
        "pearson_r": None,
    }
    # Neither is defined for a figure that does not vary.
    with suppress(StatisticsError):
        fit["slope"] = linear_regression(x, y).slope
        fit["pearson_r"] = correlation(x, y)
    return fit


def deformation_section(analysis: dict[str, Any]) -> Section:
    title, fits, points = "Relation deformation", analysis["corruptions"], analysis["points"]
    if not points:
        return Section(title, ["The model has only visible bands, which the corruptions spare."])
    series = []
    for family in dict.fromkeys(point["corruption"] for point in points):
        own = [point for point in points if point["corruption"] == family]
        x, y = ([point[name] for point in own] for name in ("deformation", "f1_drop"))
        series.append(Series(FAMILY_NAMES[family], x, y, line=False))
    if (overall := fits["all"])["slope"] is not None:
        ends = [extreme(point["deformation"] for point in points) for extreme in (min, max)]
        line = [overall["f1_drop"] + overall["slope"] * (end - overall["deformation"]) for end in ends]
        series.append(Series("Least squares", ends, line, markers=False))
    named = {FAMILY_NAMES[family]: fit for family, fit in fits.items()}
    named |= {f"{bucket.capitalize()} deformation": fit for bucket, fit in analysis["buckets"].items()}
    figures = ("deformation", "f1_drop", "slope", "pearson_r")
    rows = [
        [
            name,
            str(fit["points"]),
            *("n/a" if fit[figure] is None else f"{fit[figure]:.4f}" for figure in figures),
        ]
        for name, fit in named.items()
    ]
    meaning = (
        f"Each point is one corruption of {analysis['chips']} chips: how far it moves the relations between "
        f"the band groups, and how much of the clean macro-F1 of {analysis['clean_macro_f1']:.3f} it costs. "
        "A low slope means that decisions hold even when the relations move."
    )
    plot = Charts([Chart("Cost of deformation", series)], "relation deformation", "drop in macro-F1")
    columns = ["Conditions", "Count", "Mean deformation", "Mean F1 drop", "Slope", "Pearson r"]
    return Section(title, [meaning, plot, Table(columns, rows)])
