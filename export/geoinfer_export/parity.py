"""Does an exported graph answer as the module it came from?"""

from __future__ import annotations

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from geoinfer.errors import ModelError
from geoinfer.models.card import ModelCard
from geoinfer.runtimes.onnx_runtime import CpuRuntime

BATCH = 16
# Mean share of probability that may move between classes. Near-ties flip at any precision, so
# counting changed answers would refuse a faithful copy of an unsure model.
TOLERANCE = {"fp32": 0.001, "fp16": 0.01, "int8": 0.1}


def check_parity(
    module: torch.nn.Module, graph: onnx.ModelProto, card: ModelCard, samples: NDArray[np.float32]
) -> float:
    """The share of windows or cells given the same class. Raises if the scores differ too much."""
    runtime = CpuRuntime(graph.SerializeToString(), card.name)
    batches = torch.from_numpy(samples).split(BATCH)
    with torch.no_grad():
        wanted = torch.cat([module(batch) for batch in batches])
    found = torch.cat([torch.from_numpy(runtime.run(batch.numpy())) for batch in batches])
    return compare_scores(wanted, found, card)


def compare_scores(wanted: torch.Tensor, found: torch.Tensor, card: ModelCard) -> float:
    """As `check_parity`, given the logits of the module and of the graph."""
    if found.shape[1] != len(card.classes):
        raise ModelError(
            f"{card.name}: the network scores {found.shape[1]} classes but its card lists "
            f"{len(card.classes)}. Correct the card."
        )
    moved = float((wanted.softmax(1) - found.softmax(1)).abs().sum(1).mean() / 2)
    if not moved <= TOLERANCE[card.precision]:
        raise ModelError(
            f"{card.name}: at {card.precision}, {moved:.1%} of the scores move to other classes. "
            "Check that training converged, or export at a higher precision."
        )
    return float((wanted.argmax(1) == found.argmax(1)).float().mean())
