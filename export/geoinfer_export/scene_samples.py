"""Samples from a scene: just what the engine would give the model, at scattered places."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from geoinfer.engine.predictor import make_predictor
from geoinfer.engine.view import View
from geoinfer.errors import SceneError
from geoinfer.grid import Box
from geoinfer.models.card import ModelCard
from geoinfer.models.choice import choose_model
from geoinfer.models.model import Model
from geoinfer.scenes import Scene
from geoinfer_export.samples import Call, Samples

MAX_PLACES, MAX_TRIES = 48, 1024
MAX_PIXELS = 2**22
WINDOWS_ACROSS = 4
DENSE_SIDE = 64


class _Recorder:
    """A runtime that keeps its inputs and answers nothing in particular."""

    device = "none"
    batch_pixels = MAX_PIXELS

    def __init__(self, card: ModelCard) -> None:
        self._card = card
        self.calls: list[Call] = []

    def run(self, batch: np.ndarray, *others: np.ndarray) -> np.ndarray:
        self.calls.append((batch.copy(), *others))
        card = self._card
        cells = [] if card.window else [(length - 2 * card.halo) // card.stride for length in batch.shape[2:]]
        return np.zeros((len(batch), len(card.classes), *cells), np.float32)


def scene_samples(scene: Scene, model: Model) -> tuple[Samples, Samples]:
    """One set to calibrate on, and one from other places to check on."""
    rng = np.random.default_rng(0)
    places = list(_record(scene, choose_model(scene, model), rng))
    if not places:
        raise SceneError(
            f"{scene.source} has too little data to take samples from. Give another --calibrate."
        )
    checks = [place for number, place in enumerate(places) if number % 3]
    return _batched(places[::3], rng), _batched(checks or places, rng)


def _record(scene: Scene, model: Model, rng: np.random.Generator) -> Iterator[list[Call]]:
    card, view = model.card, View.of(scene, model)
    predictor = make_predictor(model, card.window)
    side = card.window * WINDOWS_ACROSS if card.window else DENSE_SIDE + -DENSE_SIDE % card.alignment
    side = card.graph.settings.block if card.graph else card.block or side
    across = -(-side // predictor.cell_size)
    extent = Box(*(-(-edge // predictor.cell_size) for edge in view.box))
    rows, columns = (-(-length // across) for length in extent.shape)
    found = pixels = 0
    for place in rng.choice(rows * columns, min(rows * columns, MAX_TRIES), replace=False).tolist():
        top, left = (index * across for index in divmod(place, columns))
        cells = Box(top, left, top + across, left + across).overlap(extent)
        patch = view.read(predictor.footprint(view, cells))
        if patch.valid.any():
            recorder = _Recorder(card)
            predictor.score(recorder, view, cells, patch)
            yield recorder.calls
            found, pixels = found + 1, pixels + Samples.unlabelled(recorder.calls).pixels
            if found == MAX_PLACES or pixels >= MAX_PIXELS:
                return


def _batched(places: list[list[Call]], rng: np.random.Generator) -> Samples:
    """Shuffled, as a batch from one place has a narrow range."""
    calls = [call for place in places for call in place]
    if any(len(call) > 1 for call in calls):
        return Samples.unlabelled(calls)
    by_shape: dict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)
    for (batch,) in calls:
        by_shape[batch.shape[1:]].extend(batch)
    return sum((Samples.of(rng.permutation(images)) for images in by_shape.values()), Samples())
