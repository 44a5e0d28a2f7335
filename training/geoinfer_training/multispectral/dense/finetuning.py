"""Training the dense network on a user's labelled scene or chips."""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from geoinfer.models.card import ModelCard
from geoinfer.scenes import Scene
from geoinfer_training.calibration import fit_temperature
from geoinfer_training.chip_sets import usual_bands
from geoinfer_training.errors import TrainingError
from geoinfer_training.job import Job
from geoinfer_training.loop import fit
from geoinfer_training.multispectral.dense.examples import Examples, UserData, first_scene, load_user_data
from geoinfer_training.multispectral.dense.finetuning_method import FinetuneMethod, FinetuneSettings
from geoinfer_training.multispectral.dense.network import DenseNetwork
from geoinfer_training.multispectral.dense.scoring import apply_temperature, cell_logits
from geoinfer_training.multispectral.dense.storing import dense_card, load, scores_of_file, store
from geoinfer_training.run import open_run, starting_weights

log = logging.getLogger(__name__)

DEFAULT_START = "sentinel2"
CALIBRATION_TILES, CALIBRATION_ROWS = 192, 100_000

Start = tuple[DenseNetwork, ModelCard]


def finetune(job: Job) -> dict[str, Any]:
    settings = job.recipe.parse(FinetuneSettings)
    scene = first_scene(job)
    start, present = _starting_point(job, scene, settings), usual_bands(scene)
    bands = tuple(band for band in start[1].bands if band in present) if start else present
    data = load_user_data(job, scene, bands, settings.validation_share)
    with open_run(job, settings, data.digest) as run:
        network = _adapt(*start, data) if start else DenseNetwork(len(bands), len(data.classes))
        method = FinetuneMethod(network, data, settings, pretrained=bool(start))
        fit(method, settings.loop, run)
        if not run.process.is_main:
            return {}
        rng = np.random.default_rng(job.seed)
        _calibrate(network, data.validation, rng)
        card = dense_card(
            job.folder.resolve().name,
            bands,
            data.classes,
            optional_bands=method.optional_bands,
            pixel_size=data.pixel_size,
            precision=settings.precision,
            trained_on=Path(job.source).resolve().name
            + (f", starting from {start[1].name}" if start else ""),
        )
        samples = method.draw(CALIBRATION_TILES, rng)["values"]
        path = store(network, card, samples, run.folder, data.validation.for_export())
        report = {"model": str(path), **(scores_of_file(path, data.validation) if data.validation else {})}
        return run.finish(report | ({"test": scores_of_file(path, data.test)} if data.test else {}))


def _starting_point(job: Job, scene: Scene, settings: FinetuneSettings) -> Start | None:
    """The network that was asked for, or else the shipped one if the imagery suits it."""
    if not (job.init or settings.pretrained):
        return None
    network, card = load(starting_weights(job.init or DEFAULT_START))
    present = usual_bands(scene)
    lacking = [band for band in card.bands if band not in (*present, *card.optional_bands)]
    if not lacking:
        return network, card
    if job.init:
        raise TrainingError(
            f"{job.source} has no data for {', '.join(lacking)}, which {job.init} needs. Name its bands with "
            "--bands, or leave out --init to train from scratch."
        )
    log.info("%s is not Sentinel-2 imagery, so training starts from scratch.", job.source)
    return None


@torch.no_grad()
def _adapt(start: DenseNetwork, card: ModelCard, data: UserData) -> DenseNetwork:
    """`start` for the data's bands and classes. A class whose name it knows keeps what it has learnt."""
    network = DenseNetwork(len(data.bands), len(data.classes))
    start.stem = start.stem.for_bands([card.bands.index(band) for band in data.bands])
    known = {entry.name: index for index, entry in enumerate(card.classes)}
    network.classifier.weight.zero_()
    for index, entry in enumerate(data.classes):
        if entry.name in known:
            for new, old in zip(network.classifier.parameters(), start.classifier.parameters(), strict=True):
                new[index] = old[known[entry.name]]
    start.classifier = network.classifier
    return start


def _calibrate(network: DenseNetwork, validation: Examples, rng: np.random.Generator) -> None:
    if not validation:
        log.warning(
            "There is no validation data, so the model has no scores and its confidence is uncalibrated."
        )
        return
    logits, labels = validation.answers(partial(cell_logits, network))
    rows = rng.permutation(len(labels))[:CALIBRATION_ROWS]
    apply_temperature(network, fit_temperature(logits[rows], labels[rows]))
