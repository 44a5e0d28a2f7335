"""What is exported: a run, a model file, or a plain network with its card."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from geoinfer.errors import ModelError
from geoinfer.models.card import CARD_KEY, ModelCard
from geoinfer.models.model import SHIPPED_FOLDER, load_model, shipped_models
from geoinfer.runtimes.onnx_runtime import CpuRuntime
from geoinfer.runtimes.precision import dequantise, is_quantised
from geoinfer_export.plain.loading import read_graph, tidied
from geoinfer_export.plain.wrapping import wrap
from geoinfer_export.run_files import read_kept
from geoinfer_export.samples import Samples

RUN_MODEL = "model.onnx"

_INTEGER_OPERATORS = ("QLinear", "QGemm", "ConvInteger", "MatMulInteger", "DynamicQuantize")


@dataclass(frozen=True)
class Source:
    """A float32 graph. Every export of it must answer as `reference` does.

    `is_rounded` says that its weights came from an int8 file.
    """

    graph: onnx.ModelProto
    card: ModelCard
    reference: Callable[..., np.ndarray]
    calibration: Samples = field(default_factory=Samples)
    validation: Samples = field(default_factory=Samples)
    is_rounded: bool = False


def model_path(source: str | Path) -> Path:
    """The ONNX file of a run or of a shipped model, or else `source` itself."""
    path = Path(source)
    if path.is_dir():
        if not (path / RUN_MODEL).is_file():
            raise ModelError(
                f"{source} holds no {RUN_MODEL}. Give the folder of a finished `geoinfer train`, or an .onnx "
                "file. A stopped training ends when its command is repeated; a pre-training is for --init."
            )
        return path / RUN_MODEL
    return SHIPPED_FOLDER / f"{source}.onnx" if str(source) in shipped_models() else path


def read_source(path: Path, card: Path | None, name: str) -> Source:
    """`name` is for a plain network whose card gives none."""
    graph = read_graph(path)
    has_card = any(entry.key == CARD_KEY for entry in graph.metadata_props)
    if card is None:
        return _own_source(graph, path)
    if has_card:
        raise ModelError(f"{path} already has a card, and its normalisation inside it. Leave out --card.")
    graph = tidied(graph, path)
    return Source(*wrap(_in_float(graph, path), path, card, name), is_rounded=is_quantised(graph))


def _own_source(graph: onnx.ModelProto, path: Path) -> Source:
    model = load_model(path)
    kept = read_kept(path, model.sha256)
    if kept and kept.graph:
        graph = onnx.load_from_string(kept.graph)
    elif model.card.precision == "fp16":
        raise ModelError(f"{path} is in half precision. Export the run or the network that it was made from.")
    is_rounded, graph = is_quantised(graph), _in_float(graph, path)
    reference = CpuRuntime(graph.SerializeToString(), str(path)).run
    samples = (kept.calibration, kept.validation) if kept else (Samples(), Samples())
    return Source(graph, model.card, reference, *samples, is_rounded)


def _in_float(graph: onnx.ModelProto, path: Path) -> onnx.ModelProto:
    refusal = ModelError(
        f"{path} is quantised in a form that cannot be undone. Give the float network, with --precision int8."
    )
    if any(node.op_type.startswith(_INTEGER_OPERATORS) for node in graph.graph.node):
        raise refusal
    if not is_quantised(graph):
        return graph
    try:
        return dequantise(graph)
    except (KeyError, ValueError) as error:  # scales that are computed, or are for blocks
        raise refusal from error
