"""A dense network's weights and model file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from geoinfer.models.card import MapClass, ModelCard
from geoinfer.models.model import load_model
from geoinfer.quality.metrics import summarise
from geoinfer.runtimes.choice import open_runtime
from geoinfer_export.models import write_model
from geoinfer_export.samples import Samples
from geoinfer_training.errors import TrainingError
from geoinfer_training.multispectral.dense.examples import Examples
from geoinfer_training.multispectral.dense.network import ALIGNMENT, HALO, DenseNetwork
from geoinfer_training.multispectral.dense.stem import STRIDE
from geoinfer_training.run import MODEL, WEIGHTS, load_tensors, save_tensors


def dense_card(name: str, bands: Sequence[str], classes: Sequence[MapClass], **fields: object) -> ModelCard:
    return ModelCard.model_validate(
        {"name": name, "kind": "dense", "bands": bands, "classes": classes}
        | {"stride": STRIDE, "halo": HALO, "alignment": ALIGNMENT}
        | fields
    )


def store(
    network: DenseNetwork,
    card: ModelCard,
    samples: np.ndarray,
    folder: Path,
    validation: Samples | None = None,
) -> Path:
    """Write the weights in half precision and the model made from just those, and give its path."""
    network.half()
    save_tensors(folder / WEIGHTS, network.state_dict(), {"trainer": "dense", "card": card.model_dump()})
    write_model(network.float(), card, folder / MODEL, samples, validation)
    return folder / MODEL


def load(path: Path) -> tuple[DenseNetwork, ModelCard]:
    weights, notes = load_tensors(path)
    if notes.get("trainer") != "dense":
        raise TrainingError(f"{path} is not a dense model. Use --init sentinel2, or a run made from it.")
    card = ModelCard.model_validate(notes["card"])
    network = DenseNetwork(len(card.bands), len(card.classes))
    network.load_state_dict(weights)
    return network, card


def scores_of_file(path: Path, examples: Examples) -> dict[str, Any]:
    """What the written file scores."""
    model = load_model(path)
    runtime = open_runtime(model)
    logits, labels = examples.answers(
        lambda tiles: torch.from_numpy(runtime.run(np.ascontiguousarray(tiles)))
    )
    return summarise(softmax(logits, axis=1), labels, [entry.name for entry in model.card.classes])
