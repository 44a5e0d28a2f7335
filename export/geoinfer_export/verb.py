"""`export`: convert a source, compare the result with it, and write it only if they agree."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from geoinfer.errors import ModelError
from geoinfer.models.card import ModelCard
from geoinfer.models.model import Model, load_model
from geoinfer.models.probes import probe_inputs
from geoinfer.outputs import check_target, staged
from geoinfer.runtimes.choice import open_runtime
from geoinfer.runtimes.onnx_runtime import CpuRuntime
from geoinfer.runtimes.tensorrt_runtime import TensorRtRuntime
from geoinfer.scenes import ReadOptions, open_scene
from geoinfer_export.files import with_card
from geoinfer_export.quantise import Spared, halve, int8_forms
from geoinfer_export.samples import Answers, Samples
from geoinfer_export.scene_samples import scene_samples
from geoinfer_export.sources import Source, model_path, read_source

logger = logging.getLogger(__name__)

LEAST_AGREEMENT = {"fp32": 0.999, "fp16": 0.99, "int8": 0.99}
REMEDIES = {
    "fp32": "Check that the network is in evaluation mode, without dropout, and that its scores are numbers.",
    "fp16": "Export it as fp32, or check it on real pixels with --calibrate SCENE.",
    "int8": "Give a --calibrate SCENE like those you will map, or train for longer so that fewer answers "
    "are near ties, or use --precision fp16 or fp32.",
}
RANDOM_PIXELS = 2**19


def export(
    source: str | Path,
    output: str | Path,
    *,
    precision: str = "fp32",
    calibrate: str | Path | None = None,
    card: str | Path | None = None,
    tensorrt: bool = False,
    overwrite: bool = False,
    reading: ReadOptions | None = None,
) -> dict[str, Any]:
    """Write a run, a model or a plain ONNX network with its `card` as one model file.

    `calibrate` is a scene, read as `reading` says, that sets the ranges of int8 and is used for the
    comparison. Gives the agreement with the source, and the accuracy, size and speed of both.
    """
    if precision not in LEAST_AGREEMENT:
        raise ModelError(f"There is no precision {precision!r}. Choose from: {', '.join(LEAST_AGREEMENT)}.")
    path, output = model_path(source), Path(output)
    check_target(output, overwrite, [path, f"{path}.data", card or path, calibrate or path])
    found = read_source(path, None if card is None else Path(card), output.stem)
    original = _model(found.graph, found.card, "fp32", str(source))
    if tensorrt:
        TensorRtRuntime.check(original)
    calibration, checks, origin = _samples(found, original, calibrate, reading or ReadOptions())
    if precision == "int8" and not calibration:
        raise ModelError(f"{source} has no samples to set the ranges of int8. Give a scene with --calibrate.")

    wanted = Answers.of(found.reference, checks)
    model, spared, answers = _first_faithful(found, precision, calibration, checks, wanted, str(source))
    engine = _engine(model) if tensorrt else None
    with staged(output, overwrite) as partial:
        partial.write_bytes(model.content)
    return {
        "model": str(output),
        "source": str(source),
        "source_weights": "int8" if found.is_rounded else "fp32",
        "precision": precision,
        "float_layers": sum(spared),
        "card": model.card.model_dump(mode="json", exclude={"graph"}),
        "compared_on": origin,
        "samples": len(answers.logits),
        "agreement": wanted.agreement(answers),
        "source_accuracy": wanted.accuracy,
        "accuracy": answers.accuracy,
        "source_bytes": len(original.content),
        "bytes": len(model.content),
        "source_pixels_per_second": checks.pixels / wanted.seconds,
        "pixels_per_second": checks.pixels / answers.seconds,
        "engine": engine,
    }


def build_engine(model: str | Path) -> dict[str, Any]:
    """Build and cache the TensorRT engine of a model as it is."""
    return {"model": str(model), "engine": _engine(load_model(model_path(model)))}


def _engine(model: Model) -> str:
    runtime = open_runtime(model, "tensorrt")
    assert isinstance(runtime, TensorRtRuntime)
    return str(runtime.engine_path)


def _samples(
    source: Source, model: Model, scene: str | Path | None, reading: ReadOptions
) -> tuple[Samples, Samples, str]:
    """What to calibrate on, what to compare on, and where the latter is from."""
    if scene is not None:
        calibration, checks = scene_samples(open_scene(scene, reading), model)
        return (
            calibration,
            checks + source.validation,
            f"{scene}{' and the run' if source.validation else ''}",
        )
    if source.calibration:
        return source.calibration, source.validation or source.calibration, "the run's data"
    rng, checks = np.random.default_rng(0), Samples()
    while checks.pixels < RANDOM_PIXELS and len(checks.calls) < (16 if model.card.window else 4):
        checks += Samples.unlabelled([probe_inputs(model.card, 8 if model.card.window else 1, rng)])
    return Samples(), checks, "random inputs"


def _first_faithful(
    source: Source, precision: str, calibration: Samples, checks: Samples, wanted: Answers, name: str
) -> tuple[Model, Spared, Answers]:
    best = 0.0
    for graph, spared in _forms(source, precision, calibration):
        model = _model(graph, source.card, precision, name)
        answers = Answers.of(CpuRuntime(model.content, f"The {precision} form of {name}").run, checks)
        agreement = wanted.agreement(answers)
        logger.debug("%s with %d layers in float agrees on %.2f%%.", precision, sum(spared), 100 * agreement)
        if agreement >= LEAST_AGREEMENT[precision]:
            return model, spared, answers
        best = max(best, agreement)
    raise ModelError(
        f"At {precision}, {name} gives its own answer on only {best:.2%} of {len(wanted.logits):,} samples, "
        f"and {LEAST_AGREEMENT[precision]:.1%} are needed, so nothing was written. {REMEDIES[precision]}"
    )


def _forms(source: Source, precision: str, samples: Samples) -> Iterator[tuple[onnx.ModelProto, Spared]]:
    if precision == "int8":
        # The last layer of a window classifier is next to no work.
        return int8_forms(source.graph, samples, Spared(last=1 if source.card.window else 0))
    return iter([(halve(source.graph) if precision == "fp16" else source.graph, Spared())])


def _model(graph: onnx.ModelProto, card: ModelCard, precision: str, name: str) -> Model:
    card = card.model_copy(update={"precision": precision})
    content = with_card(graph, card)
    return Model(name, card, hashlib.sha256(content).hexdigest(), content)
