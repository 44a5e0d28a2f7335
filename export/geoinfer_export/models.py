"""The end of a training: a torch module and its card become a run's model file."""

from __future__ import annotations

import copy
from pathlib import Path

import numpy as np
import onnx
import torch

from geoinfer.errors import ModelError
from geoinfer.models.card import ModelCard
from geoinfer.runtimes.onnx_runtime import CpuRuntime
from geoinfer_export.files import with_card
from geoinfer_export.quantise import halve, quantise
from geoinfer_export.run_files import Kept, store_model
from geoinfer_export.samples import Answers, Samples
from geoinfer_export.tracing import trace

# Mean share of probability that may move between classes. Near-ties flip at any precision, so
# counting changed answers would throw away a finished training of an unsure model.
TOLERANCE = {"fp32": 0.001, "fp16": 0.01, "int8": 0.1}


def write_model(
    module: torch.nn.Module,
    card: ModelCard,
    path: Path,
    samples: np.ndarray,
    validation: Samples | None = None,
) -> float:
    """Store `module`, which maps reflectance to logits, at the card's precision.

    `samples` are N,C,H,W inputs that stand for real use: they set the ranges of an int8 model, and
    the file is only written if it answers them as the module does. Returns the share that agree.
    `validation` is kept for `geoinfer export` to measure accuracy on.
    """
    module = copy.deepcopy(module).cpu().float().eval()
    free = (0, 2, 3) if card.kind == "dense" else (0,)
    # A batch of one would be taken for a constant.
    graph = trace(module, {"reflectance": torch.from_numpy(samples[[0, -1]])}, [free])
    return write_traced(module, graph, card, path, Samples.of(samples), validation or Samples())


def write_traced(
    module: torch.nn.Module,
    graph: onnx.ModelProto,
    card: ModelCard,
    path: Path,
    samples: Samples,
    validation: Samples,
) -> float:
    with torch.no_grad():
        wanted = Answers.of(lambda *inputs: module(*map(torch.from_numpy, inputs)).numpy(), samples)
    if wanted.logits.shape[1] != len(card.classes):
        raise ModelError(
            f"{card.name}: the network scores {wanted.logits.shape[1]} classes but its card lists "
            f"{len(card.classes)}. Correct the card."
        )

    def checked(form: onnx.ModelProto, precision: str) -> tuple[bytes, float]:
        content = with_card(form, card.model_copy(update={"precision": precision}))
        found = Answers.of(CpuRuntime(content, card.name).run, samples)
        moved = wanted.moved(found)
        if not moved <= TOLERANCE[precision]:
            raise ModelError(
                f"{card.name}: at {precision}, {moved:.1%} of the scores move to other classes. "
                "Check that training converged, or train at a higher precision."
            )
        return content, wanted.agreement(found)

    content, agreement = checked(graph, "fp32")
    float_graph = b""
    if card.precision != "fp32":
        smaller = quantise(graph, samples) if card.precision == "int8" else halve(graph)
        float_graph, (content, agreement) = content, checked(smaller, card.precision)
    store_model(path, content, Kept(float_graph, samples, validation))
    return agreement
