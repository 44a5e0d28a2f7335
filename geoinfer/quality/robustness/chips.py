"""Robustness on labelled chips: macro-F1 under each condition."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from geoinfer.engine.execution import usable_cpus
from geoinfer.models.choice import choose_model
from geoinfer.models.model import Model, load_model
from geoinfer.quality.chip_lists import list_chips
from geoinfer.quality.chip_reading import PICTURE_BANDS, read_chips
from geoinfer.quality.degradation.damage import Condition
from geoinfer.quality.degradation.targets import Targets
from geoinfer.quality.evaluation import choose_split, reference_classes, score_all
from geoinfer.quality.metrics import Confusion
from geoinfer.quality.robustness.plan import Plan, Progress, model_names
from geoinfer.quality.robustness.retention import summarise_scores
from geoinfer.scenes import ReadOptions, open_chips

_VALUES_AT_ONCE = 2**21
_COLOUR_OF = {band: colour for colour, band in PICTURE_BANDS.items()}


def score_chip_set(
    source: Path, wanted: Sequence[str | Path | Model], reading: ReadOptions, plan: Plan, progress: Progress
) -> dict[str, Any]:
    """Each chip gets a draw of its own for each condition, and every model sees the same draws."""
    chips = choose_split(list_chips(source), plan.split, source)
    paths = [chip.path for chip in chips]
    first = next(open_chips(paths, reading))
    models = [load_model(model) for model in wanted] or [choose_model(first)]
    is_picture = first.sensor == "rgb"
    bands = [
        [_COLOUR_OF.get(band, band) if is_picture else band for band in model.card.bands] for model in models
    ]
    references = [reference_classes(model, chips) for model in models]
    for model in models:
        next(read_chips(model, paths, reading))  # a model that does not fit is refused before any work
    conditions = plan.conditions(Targets.of(first, among={band for own in bands for band in own}))

    results = []
    with ThreadPoolExecutor(plan.workers or usable_cpus()) as pool:
        for number, (name, model) in enumerate(zip(model_names(models), models, strict=True)):
            batches = []
            for start, batch in _batches(read_chips(model, paths, reading)):
                predict = functools.partial(
                    _predict, model, bands[number], is_picture, plan.seed, start, batch
                )
                batches.append(list(pool.map(predict, [None, *conditions])))
                progress(number * len(chips) + start + len(batch), len(models) * len(chips))
            predictions = np.concatenate(batches, axis=1)
            results.append({"name": name} | _scores(model, conditions, references[number], predictions))
    return {
        "kind": "chips",
        "score": "macro_f1",
        "chips": len(chips),
        "split": chips[0].split,
        "targets": {condition.target: list(condition.bands) for condition in conditions},
        "models": results,
    }


def _batches(chips: Iterator[np.ndarray]) -> Iterator[tuple[int, list[np.ndarray]]]:
    start = 0
    for first in chips:
        batch = [first, *islice(chips, _VALUES_AT_ONCE // first.size)]
        yield start, batch
        start += len(batch)


def _predict(
    model: Model,
    bands: Sequence[str],
    is_picture: bool,
    seed: int,
    start: int,
    chips: list[np.ndarray],
    condition: Condition | None,
) -> np.ndarray:
    if condition is not None:
        chips = [condition.draw(seed, index).apply(chip, bands) for index, chip in enumerate(chips, start)]
        chips = [chip.clip(0, 1, out=chip) for chip in chips] if is_picture else chips
    return np.array([probabilities.argmax() for probabilities in score_all(model, chips)], np.uint8)


def _scores(
    model: Model, conditions: Sequence[Condition], reference: np.ndarray, predictions: np.ndarray
) -> dict[str, Any]:
    clean, *damaged = (
        Confusion.of(reference, predicted, len(model.card.classes)) for predicted in predictions
    )
    summary = summarise_scores(conditions, [confusion.macro_f1 for confusion in damaged], clean.macro_f1)
    for row, confusion in zip(summary["conditions"], damaged, strict=True):
        row["accuracy"] = confusion.accuracy
    mean_f1 = np.mean([confusion.f1 for confusion in damaged], axis=0)
    classes = [
        {
            "name": entry.name,
            "colour": entry.colour,
            "chips": int(clean.support[index]),
            "clean_f1": float(clean.f1[index]),
            "f1": float(mean_f1[index]),
        }
        for index, entry in enumerate(model.card.classes)
        if clean.support[index]
    ]
    return {"sha256": model.sha256, "clean_accuracy": clean.accuracy, **summary, "classes": classes}
