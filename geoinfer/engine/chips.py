"""One answer for each whole chip, from any kind of model."""

import numpy as np

from geoinfer.engine.predictor import make_predictor
from geoinfer.models.model import Model
from geoinfer.runtimes.choice import open_runtime

BATCH_PIXELS = 2**18


def score_chips(model: Model, chips: np.ndarray) -> np.ndarray:
    """Probabilities shaped N,K for reflectance shaped N,C,H,W in the model's bands and pixel size."""
    predictor, runtime = make_predictor(model), open_runtime(model)
    size = max(1, BATCH_PIXELS // (chips.shape[-2] * chips.shape[-1]))
    batches = (chips[start : start + size] for start in range(0, len(chips), size))
    return np.concatenate([predictor.score_chips(runtime, batch) for batch in batches])
