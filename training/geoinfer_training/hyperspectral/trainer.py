"""Training a graph model, from the job to the model file."""

from __future__ import annotations

import hashlib
import json
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from geoinfer.engine.logits import softmax
from geoinfer.engine.view import SAME_SIZE
from geoinfer.labels import read_labels
from geoinfer.models.card import MapClass, ModelCard
from geoinfer.quality.metrics import summarise
from geoinfer.scenes import Scene, open_scene
from geoinfer_export.graphs import write_graph_model
from geoinfer_export.samples import Samples
from geoinfer_training.calibration import fit_temperature
from geoinfer_training.errors import TrainingError
from geoinfer_training.hyperspectral.cube import LabelledCube
from geoinfer_training.hyperspectral.settings import HyperspectralSettings
from geoinfer_training.hyperspectral.splits import Split, describe_protocol, split_labels
from geoinfer_training.hyperspectral.trial import Trial
from geoinfer_training.job import Job
from geoinfer_training.run import MODEL, WEIGHTS, Run, open_run, save_tensors

log = logging.getLogger(__name__)

FIGURES = {"accuracy": "OA", "average_accuracy": "AA", "kappa": "kappa"}
_KEPT_BLOCKS = 4
_FEWEST_VALIDATION_PIXELS = 10
_MOST_VALIDATION_PIXELS = 2**18

Report = dict[str, Any]


def train(job: Job) -> Report:
    settings = job.recipe.parse(HyperspectralSettings)
    if job.labels is None:
        raise TrainingError(f"Training on {job.source} needs --labels: polygons, points or a label raster.")
    if job.init:
        raise TrainingError("A hyperspectral model starts from its own cube's components. Leave out --init.")
    scene = open_scene(job.source, job.reading)
    labels = read_labels(job.labels, scene.grid, job.label_field)
    cube = LabelledCube.read(scene, labels, settings)
    cube, classes = _with_labelled_classes(cube, labels.classes, job)
    with open_run(job, settings, cube.digest) as run:
        study = _Study(cube, classes, settings, run)
        trial, report = study.on_all_labels() if settings.protocol.split == "all" else study.over_seeds()
        if not run.process.is_main:
            return {}
        card = _card(job, scene, classes, trial, report)
        save_tensors(run.folder / WEIGHTS, trial.network.state_dict(), {"trainer": "graph"})
        owners = np.unique(cube.owners)[:_KEPT_BLOCKS]
        kept = Samples(
            [cube.block(owner, trial.card).inputs() for owner in owners],
            [cube.block_labels(owner) for owner in owners],
        )
        report |= {
            "model": str(run.folder / MODEL),
            "onnx_agreement": write_graph_model(trial.network, card, run.folder / MODEL, kept),
            "bands": len(cube.bands),
            "seconds_per_epoch": float(np.mean([entry["seconds"] for entry in trial.history])),
        }
        report = run.finish(report)
        if study.folder.exists():
            shutil.rmtree(study.folder)
        return report


@dataclass(frozen=True)
class _Study:
    """The protocols. Each gives the trial to keep and its report."""

    cube: LabelledCube
    classes: tuple[MapClass, ...]
    settings: HyperspectralSettings
    run: Run

    @property
    def folder(self) -> Path:
        """For the trials that are not kept. It is named after the request, so no other run resumes them."""
        return (
            self.run.folder
            / f"trials-{hashlib.sha256(json.dumps(self.run.request).encode()).hexdigest()[:12]}"
        )

    @property
    def gap(self) -> int:
        """Pixels further apart than this have no pixel of their windows in common."""
        return 2 * self.cube.halo

    def on_all_labels(self) -> tuple[Trial, Report]:
        train, held_out = self._split(self.run.seed)
        report, temperature = self._heading(len(self.cube.classes)), 1.0
        if len(held_out) >= _FEWEST_VALIDATION_PIXELS:
            log.info("Training a trial model without %d labels, to score and calibrate.", len(held_out))
            held_out = held_out[:: -(-len(held_out) // _MOST_VALIDATION_PIXELS)]
            logits = self._train(train, self.run.seed, keep=False).logits(held_out)
            temperature = fit_temperature(logits, self.cube.classes[held_out])
            report |= self._scores(logits / temperature, held_out)
        elif self.settings.protocol.validation_share:
            log.warning(
                "Too few labels lie apart to hold some out: no scores, and confidence is uncalibrated."
            )
        log.info("Training on all %d labels.", len(self.cube.classes))
        trial = self._train(np.arange(len(self.cube.classes)), self.run.seed, keep=True)
        trial.network.logit_scale /= temperature
        return trial, report

    def over_seeds(self) -> tuple[Trial, Report]:
        """The first seed's model is kept, whatever its score, and test labels do not calibrate it."""
        seeds = range(self.run.seed, self.run.seed + self.settings.protocol.runs)
        splits = [self._split(seed) for seed in seeds]
        if not all(len(split.held_out) for split in splits):
            raise TrainingError(
                "This protocol leaves no labels to test on. Label more, or use the default recipe."
            )
        trials, scores = [], []
        for seed, (train, test) in zip(seeds, splits, strict=True):
            log.info("Seed %d: training on %d labels.", seed, len(train))
            trials.append(self._train(train, seed, keep=seed == self.run.seed))
            scores.append(self._scores(trials[-1].logits(test), test))
        runs = [
            {"seed": seed, "samples": score["samples"], **{name: score[name] for name in FIGURES}}
            for seed, score in zip(seeds, scores, strict=True)
        ]
        by_figure = {name: [run[name] for run in runs] for name in FIGURES}
        by_figure = {name: values for name, values in by_figure.items() if None not in values}
        mean = {name: float(np.mean(values)) for name, values in by_figure.items()}
        deviation = {name: float(np.std(values)) for name, values in by_figure.items()}
        figures = ", ".join(f"{FIGURES[name]} {mean[name]:.4f} ± {deviation[name]:.4f}" for name in mean)
        report = self._heading(len(splits[0].train)) | scores[0]
        report["notes"].append(
            f"The model and the table are of seed {seeds[0]}. Over {len(seeds)} seed(s): {figures}."
        )
        return trials[0], report | {"runs": runs, "mean": mean, "deviation": deviation}

    def _split(self, seed: int) -> Split:
        return split_labels(self.cube.classes, self.cube.places, self.settings.protocol, self.gap, seed)

    def _train(self, chosen: np.ndarray, seed: int, keep: bool) -> Trial:
        run = replace(self.run, seed=seed, folder=self.run.folder if keep else self.folder / str(seed))
        run.folder.mkdir(parents=True, exist_ok=True)
        return Trial.train(self.cube, chosen, len(self.classes), self.settings, run)

    def _heading(self, training_pixels: int) -> Report:
        protocol = self.settings.protocol
        notes = [describe_protocol(protocol, self.gap)]
        return {"protocol": protocol.split, "notes": notes, "training_pixels": training_pixels}

    def _scores(self, logits: np.ndarray, chosen: np.ndarray) -> Report:
        scores = summarise(
            softmax(logits, 1), self.cube.classes[chosen], [entry.name for entry in self.classes]
        )
        recalls = [row["recall"] for row in scores["classes"].values() if row["support"]]
        return scores | {"average_accuracy": float(np.mean(recalls))}


def _with_labelled_classes(
    cube: LabelledCube, classes: tuple[MapClass, ...], job: Job
) -> tuple[LabelledCube, tuple[MapClass, ...]]:
    """Without the classes that label no pixel with data."""
    present, indices = np.unique(cube.classes, return_inverse=True)
    if len(present) < 2:
        raise TrainingError(
            f"{job.labels} gives {len(present)} class(es) on pixels of {job.source} that have data, and "
            "training needs two. Label more classes."
        )
    if lost := [entry.name for index, entry in enumerate(classes) if index not in present]:
        log.warning("No pixel with data has its centre in %s, so the model leaves that out.", ", ".join(lost))
    return replace(cube, classes=indices), tuple(classes[index] for index in present)


def _card(job: Job, scene: Scene, classes: tuple[MapClass, ...], trial: Trial, report: Report) -> ModelCard:
    # Oblong pixels get no size, or the engine would resample the very cube that the model was trained on.
    size = scene.pixel_size
    is_square = size is not None and max(size) / min(size) < SAME_SIZE
    return ModelCard(
        name=job.folder.resolve().name,
        kind="graph",
        bands=trial.cube.bands,
        pixel_size=float(np.mean(size)) if size and is_square else None,
        classes=classes,
        stride=1,
        halo=trial.cube.halo,
        graph=trial.card,
        trained_on=f"{report['training_pixels']} labelled pixels of {scene.name}",
        scores={
            f"{name} ({report['protocol']} protocol)": report[name] for name in FIGURES if report.get(name)
        },
    )
