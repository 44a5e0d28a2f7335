"""Running a model, and what is done to any model's output."""

from collections.abc import Sequence

import numpy as np

from geoinfer.errors import ModelError
from geoinfer.models.model import Model
from geoinfer.runtimes.interface import Runtime


def checked_logits(
    runtime: Runtime,
    model: Model,
    batch: np.ndarray,
    shape: tuple[int, ...],
    others: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Run `batch`. A model that contradicts its card is an error, never a shifted or blank map."""
    logits = runtime.run(np.ascontiguousarray(batch, dtype=np.float32), *others)
    if logits.shape != shape:
        raise ModelError(
            f"{model.source} gives scores shaped {logits.shape} where its card implies {shape}. "
            "Export it again with the right classes, stride and halo."
        )
    if not np.isfinite(logits).all():
        raise ModelError(
            f"{model.source} gives scores that are not numbers. Check the scene's --scale and --offset, "
            "or train the model again."
        )
    return logits


def softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    """SciPy's would cost a third of a second of start-up."""
    weights = np.exp(logits - logits.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)
