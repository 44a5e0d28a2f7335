"""`geoinfer train aerial`, from the job to the model file."""

from __future__ import annotations

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from geoinfer.models.card import MapClass, ModelCard
from geoinfer.models.model import load_model
from geoinfer.quality.evaluation import summarise_chips
from geoinfer_export.models import write_model
from geoinfer_export.samples import Samples as GraphInputs
from geoinfer_training.aerial.classifier import Classifier
from geoinfer_training.aerial.data import Data, Samples, load_data
from geoinfer_training.aerial.finetuning import OTHER, Finetuning
from geoinfer_training.aerial.inspection import inspection_sections
from geoinfer_training.aerial.pictures import BANDS, to_tensor
from geoinfer_training.aerial.quarters import read_quarters
from geoinfer_training.aerial.settings import FinetuningSettings
from geoinfer_training.aerial.weights import SHIPPED, save_weights, starting_encoder
from geoinfer_training.calibration import fit_temperature
from geoinfer_training.errors import TrainingError
from geoinfer_training.job import Job
from geoinfer_training.loop import fit
from geoinfer_training.method import Epoch
from geoinfer_training.run import MODEL, WEIGHTS, Run, open_run

log = logging.getLogger(__name__)

_RANGE_SAMPLES = 128
_KEPT_SAMPLES = 256


def train(job: Job) -> dict[str, Any]:
    settings = job.recipe.parse(FinetuningSettings)
    torch.manual_seed(job.seed)  # New attention modules start at random.
    encoder = starting_encoder(settings.encoder, job.init)
    data = load_data(job, settings.data)
    if encoder.from_shipped and not job.labels:
        _check_unseen(job, data)
    if settings.mix.blank:
        data = _with_other(data)
    names = [entry.name for entry in data.classes]
    quarters = read_quarters(settings.quarters, names, settings.data.window) if settings.quarters else None
    card = _card(job, data, settings)
    with open_run(job, settings, data.digest) as run:
        method = Finetuning(Classifier(encoder, len(names), data.train.white), data, quarters, settings)
        fit(method, settings.loop, run)
        if not run.process.is_main:
            return {}
        _calibrate(method, run)
        save_weights(run.folder / WEIGHTS, method.network, encoder, classes=names, white=data.train.white)
        write_model(
            method.network, card, run.folder / MODEL, _varied_inputs(method, run), _kept(data.validation)
        )
        report: dict[str, Any] = {"model": str(run.folder / MODEL)}
        if data.validation:
            report |= _scores(run.folder / MODEL, data.validation)
        if data.test:
            report["test"] = _scores(run.folder / MODEL, data.test)
        return run.finish(
            report, inspection_sections(method.network, data.validation or data.train, data.classes)
        )


def _check_unseen(job: Job, data: Data) -> None:
    """Chips held out of UC Merced are no test of weights that were trained on most of it."""
    known = {entry.name for entry in load_model(SHIPPED).card.classes} - {OTHER}
    if not known <= {entry.name for entry in data.classes}:
        return
    cause = f"{job.source} has the classes of UC Merced, most of which the starting weights were trained on"
    if job.init != SHIPPED:
        raise TrainingError(
            f"{cause}, so its scores would be too high. Add --set encoder.imagenet=true, here without --init "
            f"or to the pre-training. If the chips are your own, give --init {SHIPPED}."
        )
    log.warning("%s. The scores hold only if the chips are your own.", cause)


def _with_other(data: Data) -> Data:
    if any(entry.name == OTHER for entry in data.classes):
        return data
    code = min(set(range(1, 256)) - {entry.code for entry in data.classes})
    return replace(data, classes=(*data.classes, MapClass(name=OTHER, code=code, colour="#d9d9d9")))


def _card(job: Job, data: Data, settings: FinetuningSettings) -> ModelCard:
    card, window = settings.card, settings.data.window
    return ModelCard(
        name=card.name or job.folder.resolve().name,
        kind="window",
        bands=BANDS,
        pixel_size=data.pixel_size,
        classes=tuple(
            entry.model_copy(update={"colour": card.colours.get(entry.name, entry.colour)})
            for entry in data.classes
        ),
        window=window,
        chip=data.chip,
        stride=window // card.overlap,
        precision=card.precision,
        trained_on=card.trained_on or f"{len(data.train)} windows of {Path(job.source).resolve().name}",
    )


def _calibrate(method: Finetuning, run: Run) -> None:
    samples = method.data.validation
    if not samples:
        log.warning(
            "There is no validation data, so the model has no scores and its confidence is uncalibrated."
        )
        return
    method.network.to(run.process.device)
    logits = method.logits(samples, run.process.device)
    method.network.cpu().soften(fit_temperature(logits, samples.chips.labels))


def _varied_inputs(method: Finetuning, run: Run) -> np.ndarray:
    """The ranges of an int8 model must hold what training showed it, not only clean windows."""
    batches = method.batches(Epoch(1, run.seed, run.process, np.random.default_rng(run.seed)))
    pictures = islice((picture for batch in batches for picture in batch["pictures"]), _RANGE_SAMPLES)
    return _as_values(np.stack(list(pictures)), method.data.train.white)


def _kept(samples: Samples) -> GraphInputs:
    """Some labelled windows, on which `geoinfer export` measures each precision."""
    if not samples:
        return GraphInputs()
    chosen = np.random.default_rng(0).permutation(len(samples))[:_KEPT_SAMPLES]
    return GraphInputs.of(_as_values(samples.windows(chosen), samples.white), samples.chips.labels[chosen])


def _scores(path: Path, samples: Samples) -> dict[str, Any]:
    """What the written file scores."""
    windows = (
        _as_values(samples.windows(index), samples.white)[0] for index in np.arange(len(samples))[:, None]
    )
    return summarise_chips(load_model(path), windows, samples.chips.labels)


def _as_values(pictures: np.ndarray, white: float) -> np.ndarray:
    return (to_tensor(pictures) * white).contiguous().numpy()
