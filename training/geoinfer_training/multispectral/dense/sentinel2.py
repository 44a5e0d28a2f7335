"""Builds the shipped `sentinel2` model from the reference data."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from geoinfer_training.calibration import fit_temperature
from geoinfer_training.job import Job
from geoinfer_training.loop import LoopSettings, fit
from geoinfer_training.multispectral.dense.chip import SIZE
from geoinfer_training.multispectral.dense.groups import GroupSettings
from geoinfer_training.multispectral.dense.legend import BANDS, CLASSES, VISIBLE
from geoinfer_training.multispectral.dense.mosaic_method import LossSettings, MosaicMethod
from geoinfer_training.multispectral.dense.mosaics import Mosaics, MosaicSettings
from geoinfer_training.multispectral.dense.network import DenseNetwork
from geoinfer_training.multispectral.dense.reference_data import (
    PICTURE_RANGE,
    ReferenceData,
    read_reference_data,
)
from geoinfer_training.multispectral.dense.scoring import apply_temperature, cell_logits
from geoinfer_training.multispectral.dense.storing import dense_card, scores_of_file, store
from geoinfer_training.multispectral.dense.teaching import taught_sources
from geoinfer_training.recipe import Recipe, Settings
from geoinfer_training.run import HISTORY, open_run, write_json

TRAINED_ON = (
    "EuroSAT (Helber et al.), unlabelled Sentinel-2 L2A chips and a few arid, snowy and cloudy scenes, "
    "with pixels model-labelled by Dynamic World (Brown et al.), and synthetic cloud, shadow, snow, sand, "
    "sediment and seasons. Contains modified Copernicus Sentinel data."
)


class Stage(Settings):
    steps_per_epoch: int = Field(ge=1)
    loop: LoopSettings
    mosaic: MosaicSettings
    losses: LossSettings
    groups: GroupSettings


class Sentinel2Settings(Stage):
    """Each of `stages` goes on from the one before, and lists where its tables differ from these."""

    trainer: Literal["dense"]
    task: Literal["sentinel2"]
    stages: dict[Annotated[str, Field(pattern=r"^\w+$")], dict[str, dict[str, Any]]] = Field(min_length=1)
    average_last: int = Field(ge=1)

    def stage(self, name: str) -> Stage:
        values = self.model_dump(include=set(Stage.model_fields))
        changed = {table: values.get(table, {}) | keys for table, keys in self.stages[name].items()}
        return Recipe(f"stage {name}", values | changed).parse(Stage)


def build_sentinel2(job: Job) -> dict[str, Any]:
    settings = job.recipe.parse(Sentinel2Settings)
    stages = {name: settings.stage(name) for name in settings.stages}
    data = read_reference_data(Path(job.source))
    with open_run(job, settings, data.digest):
        network = DenseNetwork(len(BANDS), len(CLASSES))
    sources, lineage, weights = data.sources, data.digest, []
    for name, stage in stages.items():
        # A stage's run is never marked finished, so its checkpoint stays for a build that resumes.
        with open_run(replace(job, folder=job.folder / name), stage, lineage) as run:
            mosaics = Mosaics(sources, stage.mosaic)
            method = MosaicMethod(network, mosaics, data, stage.losses, stage.groups, stage.steps_per_epoch)
            history = fit(method, stage.loop, run)
        weights.append(parameters_to_vector(network.parameters()).detach())
        if sources is data.sources:
            sources = taught_sources(network, data)
        lineage = hashlib.sha256((lineage + stage.model_dump_json()).encode()).hexdigest()
    with open_run(job, settings, data.digest) as run:
        if not run.process.is_main:
            return {}
        write_json(run.folder / HISTORY, history)
        vector_to_parameters(torch.stack(weights[-settings.average_last :]).mean(0), network.parameters())
        return run.finish(_finish(network, mosaics, data, method.validate(run.process.device), run.folder))


def _finish(
    network: DenseNetwork, mosaics: Mosaics, data: ReferenceData, scores: dict[str, float], folder: Path
) -> dict[str, Any]:
    # The ten-band chips alone are too few to calibrate on.
    held_out = data.validation_chips, data.validation_pictures
    answers = [chips.answers(lambda tiles: cell_logits(network, _all_bands(tiles))) for chips in held_out]
    apply_temperature(network, fit_temperature(*map(np.concatenate, zip(*answers, strict=True))))
    card = dense_card(
        "sentinel2",
        BANDS,
        CLASSES,
        optional_bands=BANDS[len(VISIBLE) :],
        pixel_size=10,
        picture_range=PICTURE_RANGE,
        precision="int8",
        trained_on=TRAINED_ON,
        scores={name: round(score, 3) for name, score in scores.items()},
    )
    rng = np.random.default_rng(0)
    samples = np.concatenate([mosaics.draw(rng)["values"][..., : 2 * SIZE, : 2 * SIZE] for _ in range(32)])
    path = store(network, card, samples, folder)
    return {"model": str(path), **scores_of_file(path, data.validation_chips)}


def _all_bands(tiles: np.ndarray) -> np.ndarray:
    return np.pad(tiles, ((0, 0), (0, len(BANDS) - tiles.shape[1]), (0, 0), (0, 0)))
