"""A model's scores on labelled chips."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from geoinfer.engine.chips import score_chips
from geoinfer.errors import LabelError
from geoinfer.labels.legend import loose_name
from geoinfer.models.model import Model, load_model
from geoinfer.quality.chip_lists import LabelledChip, list_chips
from geoinfer.quality.chip_reading import read_chips
from geoinfer.quality.metrics import summarise
from geoinfer.scenes import ReadOptions

log = logging.getLogger(__name__)

_VALUES_AT_ONCE = 2**22


def evaluate(
    model: str | Path | Model,
    chips: str | Path,
    *,
    split: str | None = None,
    reading: ReadOptions | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Accuracy, macro-F1, kappa, calibration error, figures for each class and the confusion matrix.

    `chips` is a folder of class folders or a CSV manifest. Of a set that is split, the test chips are
    scored, or else the validation chips, unless `split` says otherwise.
    """
    model = load_model(model)
    listed = choose_split(list_chips(Path(chips)), split, chips)
    reference = reference_classes(model, listed)
    scores = []
    for probabilities in score_all(
        model, read_chips(model, [chip.path for chip in listed], reading or ReadOptions())
    ):
        scores.append(probabilities)
        if progress:
            progress(len(scores), len(listed))
    names = [entry.name for entry in model.card.classes]
    return {"model": model.source, "split": listed[0].split, **summarise(np.array(scores), reference, names)}


def score_all(model: Model, chips: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The probabilities of each chip, holding only a batch in memory. Chips may differ in size."""
    for shape, alike in groupby(chips, key=np.shape):
        while batch := list(islice(alike, max(1, _VALUES_AT_ONCE // int(np.prod(shape))))):
            yield from score_chips(model, np.stack(batch, dtype=np.float32))


def summarise_chips(model: Model, chips: Iterable[np.ndarray], reference: np.ndarray) -> dict[str, Any]:
    """Every figure for C,H,W chips against their classes among the model's."""
    names = [entry.name for entry in model.card.classes]
    return summarise(np.array(list(score_all(model, chips))), reference, names)


def choose_split(chips: list[LabelledChip], wanted: str | None, source: str | Path) -> list[LabelledChip]:
    splits = {chip.split for chip in chips}
    if wanted is None:
        wanted = next(split for split in ("test", "val", "train", None) if split in splits)
    if wanted not in splits:
        raise LabelError(f"{source} has no {wanted} split. Choose another --split, or leave it out.")
    if wanted:
        log.info("Scoring the %s split of %s.", wanted, source)
    return [chip for chip in chips if chip.split == wanted]


def reference_classes(model: Model, chips: Sequence[LabelledChip]) -> np.ndarray:
    """Each chip's class among the model's. Names may differ in case, spaces, hyphens and underscores."""
    names = [entry.name for entry in model.card.classes]
    index_of = {loose_name(name): index for index, name in enumerate(names)}
    index_of |= {name: index for index, name in enumerate(names)}
    indices = [index_of.get(chip.label, index_of.get(loose_name(chip.label))) for chip in chips]
    if None in indices:
        stray = chips[indices.index(None)]
        raise LabelError(
            f"{stray.path} is labelled {stray.label}, which the model {model.source} does not know. "
            f"Rename or remove that class. The model's classes are: {', '.join(names)}."
        )
    return np.array(indices)
