"""Training a window classifier, from the job to the model file."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch

from geoinfer.models.card import ModelCard
from geoinfer.models.model import load_model
from geoinfer.quality.corruptions import STRENGTHS, target_channels
from geoinfer.quality.evaluation import summarise_chips
from geoinfer_export.models import write_model
from geoinfer_export.samples import Samples, few_of
from geoinfer_training.calibration import fit_temperature
from geoinfer_training.chip_sets import Chips
from geoinfer_training.errors import TrainingError
from geoinfer_training.job import Job
from geoinfer_training.loop import fit
from geoinfer_training.method import Epoch
from geoinfer_training.multispectral.deformation import analyse_deformation, deformation_section
from geoinfer_training.multispectral.degradation import CHOICES
from geoinfer_training.multispectral.dense.legend import CLASSES
from geoinfer_training.multispectral.window.data import load_data
from geoinfer_training.multispectral.window.method import WindowMethod
from geoinfer_training.multispectral.window.network import WindowClassifier
from geoinfer_training.multispectral.window.settings import WindowSettings
from geoinfer_training.run import MODEL, WEIGHTS, Run, load_tensors, open_run, save_tensors, starting_weights

log = logging.getLogger(__name__)

_SAMPLE_PIXELS = 256 * 64 * 64


def train(job: Job) -> dict[str, Any]:
    settings = job.recipe.parse(WindowSettings)
    weights, notes = load_tensors(starting_weights(job.init)) if job.init else ({}, {})
    if job.init:
        settings = _shaped_like(notes, settings, job.init)
    data = load_data(job, settings)
    names = [entry.name for entry in data.sets.classes]
    with open_run(job, settings, data.digest) as run:
        chips = data.sets.train.values
        order = np.random.default_rng(job.seed).permutation(len(chips))
        sample = chips[order[: max(2, _SAMPLE_PIXELS // chips.shape[-1] ** 2)]].astype(np.float32)
        network = WindowClassifier(settings, data.sets.bands, len(names), sample)
        if job.init:
            _start_from(network, weights, notes["classes"] == names, job.init)
        method = WindowMethod(network.to(memory_format=torch.channels_last), data, settings)
        history = fit(method, settings.loop, run)
        if not run.process.is_main:
            return {}
        scores = _calibrate(method, run)
        shape = {"trainer": "window", "bands": data.sets.bands, "network": settings.network.model_dump()}
        save_tensors(run.folder / WEIGHTS, network.state_dict(), shape | {"classes": names})
        # The ranges of an int8 model must hold what training showed it, not only clean chips.
        ranges, held = _varied_inputs(method, run, len(sample)), data.sets.validation
        kept = Samples.of(held.values[few_of(len(held))], held.labels[few_of(len(held))])
        write_model(network, _card(job, method, scores), run.folder / MODEL, ranges, kept)
        report = {
            "model": str(run.folder / MODEL),
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
            "seconds_per_epoch": float(np.mean([entry["seconds"] for entry in history])),
            **_scores(run.folder / MODEL, method),
        }
        if not (held and settings.objective.report_deformation and "relation" in method.objective.terms):
            return run.finish(report)
        network.to(run.process.device)
        analysis = analyse_deformation(
            method.classes_and_relations, held.values, held.labels, data.sets.bands, job.seed
        )
        return run.finish(report | {"relation_deformation": analysis}, [deformation_section(analysis)])


def _shaped_like(notes: dict[str, Any], settings: WindowSettings, init: str) -> WindowSettings:
    """A network that starts from a run has that run's bands and backbones."""
    if notes.get("trainer") != "window":
        raise TrainingError(f"{init} is not a window classifier. Leave out --recipe to fine-tune it.")
    values = settings.model_dump()
    values["data"]["bands"], values["network"] = notes["bands"], notes["network"] | {"pretrained": False}
    return WindowSettings.model_validate(values)


def _start_from(
    network: WindowClassifier, weights: dict[str, torch.Tensor], same_classes: bool, init: str
) -> None:
    own = network.state_dict()
    fresh = {"logit_scale"} if same_classes else {"logit_scale", "prototypes"}
    taken = {name: weights[name] for name in own.keys() & weights.keys() - fresh}
    if any(tensor.shape != own[name].shape for name, tensor in taken.items()):
        raise TrainingError(f"The network of {init} does not fit chips of this size. Use chips of its size.")
    network.load_state_dict(own | taken)


def _calibrate(method: WindowMethod, run: Run) -> dict[str, float]:
    """Set the network's temperature, and give its accuracy on each validation set for the card."""
    sets, device = method.validation_sets(), run.process.device
    if not sets:
        log.warning("There is no validation data, so the model has no scores and is not calibrated.")
        return {}
    method.network.to(device)
    logits = {prefix: method.logits(chips.values, device) for prefix, chips in sets.items()}
    labels = [chips.labels for chips in sets.values()]
    method.network.cpu()
    method.network.logit_scale /= fit_temperature(
        np.concatenate(list(logits.values())), np.concatenate(labels)
    )
    return {
        f"float_{prefix}accuracy": round(float(np.mean(logits[prefix].argmax(axis=1) == chips.labels)), 4)
        for prefix, chips in sets.items()
    }


def _varied_inputs(method: WindowMethod, run: Run, count: int) -> np.ndarray:
    rng, inputs = np.random.default_rng(run.seed), []
    for batch in method.batches(Epoch(1, run.seed, run.process, rng)):
        inputs += [chip for name in ("chips", "degraded", "pictures") for chip in batch.get(name, ())]
        if len(inputs) >= count:
            break
    return rng.permutation(inputs)[:count]


def _card(job: Job, method: WindowMethod, scores: dict[str, float]) -> ModelCard:
    sets, settings = method.data.sets, method.settings
    window = sets.train.values.shape[-1]
    colours = {entry.name: entry.colour for entry in CLASSES}
    return ModelCard(
        name=settings.card.name or job.folder.resolve().name,
        kind="window",
        bands=sets.bands,
        optional_bands=_optional_bands(method),
        pixel_size=sets.pixel_size,
        classes=tuple(
            entry.model_copy(update={"colour": colours.get(entry.name, entry.colour)})
            for entry in sets.classes
        ),
        window=window,
        stride=window if window % 2 else window // 2,
        precision=settings.card.precision,
        scores=scores,
        picture_range=settings.extra.picture_range if method.data.pictures else None,
        trained_on=settings.card.trained_on
        or f"{len(sets.train)} chips of {Path(job.source).resolve().name}",
    )


def _optional_bands(method: WindowMethod) -> tuple[str, ...]:
    """The bands that training sometimes took away."""
    bands, targets = method.data.sets.bands, ["non_rgb"] if method.data.pictures else []
    if method.objective.needs_degraded_chips:
        choices = CHOICES[method.settings.objective.corruption]
        targets += [target for family, severity, target in choices if STRENGTHS[family][severity].drop]
    channels = {channel for target in targets for channel in target_channels(target, bands)}
    return tuple(bands[channel] for channel in sorted(channels))


def _scores(path: Path, method: WindowMethod) -> dict[str, Any]:
    """What the written file scores: on validation chips at the top level, on the others by name."""
    model, data = load_model(path), method.data

    def score(chips: Chips) -> dict[str, Any]:
        inputs = (chip for batch in method.model_inputs(chips.values) for chip in batch)
        return summarise_chips(model, inputs, chips.labels)

    others = {"pictures": data.validation_pictures, "test": data.sets.test}
    report = score(data.sets.validation) if data.sets.validation else {}
    return report | {name: score(chips) for name, chips in others.items() if chips}
