"""The one interface between the engine and the kinds of model."""

from typing import Protocol

import numpy as np

from geoinfer.engine.dense import DensePredictor
from geoinfer.engine.view import Patch, View
from geoinfer.engine.window import WindowPredictor
from geoinfer.grid import Box
from geoinfer.models.model import Model
from geoinfer.runtimes.interface import Runtime


class Predictor(Protocol):
    """Scores square cells of a view. A cell's scores never depend on which others are asked for."""

    @property
    def cell_size(self) -> int:
        """In model pixels."""
        ...

    @property
    def tile_shape(self) -> tuple[int, int]:
        """The tile, in model pixels, that it works through fastest."""
        ...

    def footprint(self, view: View, cells: Box) -> Box:
        """The pixels of the view that `score` needs."""
        ...

    def score(self, runtime: Runtime, view: View, cells: Box, patch: Patch) -> np.ndarray:
        """Logits shaped classes x rows x columns, from a patch that holds the footprint."""
        ...

    def score_chips(self, runtime: Runtime, chips: np.ndarray) -> np.ndarray:
        """One vector of probabilities for each chip of N,C,H,W."""
        ...


def make_predictor(model: Model, stride: int | None = None) -> Predictor:
    if model.card.graph:
        from geoinfer.engine.graph.predictor import GraphPredictor  # SciPy and scikit-image load slowly

        return GraphPredictor.of(model, model.card.graph, stride)
    if model.card.kind == "window":
        return WindowPredictor.of(model, stride)
    return DensePredictor.of(model, stride)
