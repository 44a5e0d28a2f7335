"""Robustness on a scene without labels: how much of its clean map survives each condition."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from geoinfer.engine.execution import box_tasks, run_tasks, usable_cpus
from geoinfer.engine.job import MapJob
from geoinfer.errors import SceneError
from geoinfer.grid import Box
from geoinfer.maps.cog import cog_writer
from geoinfer.maps.header import MapHeader
from geoinfer.quality.degradation.targets import Targets
from geoinfer.quality.robustness.blocks import Blocks
from geoinfer.quality.robustness.plan import Plan, Progress, model_names
from geoinfer.quality.robustness.sheets import FRAGILITY_LEGEND, Sheets
from geoinfer.quality.robustness.tally import ChangeTally
from geoinfer.quality.robustness.trial import UNMEASURED, Setup, Trial, run_trial

RASTER_VERSION = 1


def survey_scene(
    jobs: Sequence[MapJob], plan: Plan, rasters: Sequence[Path], progress: Progress
) -> tuple[dict[str, Any], Sheets]:
    """`jobs` differ only in their model. `rasters` is empty, or has a path for each model's fragility."""
    scene, grid, models = jobs[0].scene, jobs[0].grid, [job.model for job in jobs]
    in_use = {band for job in jobs for band in (job.view.projection or job.view).bands}
    conditions = plan.conditions(Targets.of(scene, among=in_use))
    damages = [condition.draw(plan.seed) for condition in conditions]
    blocks = Blocks.of(jobs, plan.megapixels)
    tallies = [ChangeTally(model, conditions) for model in models]
    sheets = Sheets(blocks, grid, [model.card.legend for model in models])
    setup = Setup.of(jobs, damages, blocks.step)
    tried, finished, one_at_a_time = 0, itertools.count(1), threading.Lock()

    with ExitStack() as stack:
        writers = [
            stack.enter_context(_fragility_writer(path, job, plan))
            for path, job in zip(rasters, jobs, strict=False)
        ]

        def receive(trial: Trial) -> None:
            with one_at_a_time:
                sheets.add(trial)
                for tally, outcome in zip(tallies, trial.outcomes, strict=True):
                    tally.add(outcome)
                for write, outcome in zip(writers, trial.outcomes, strict=False):
                    write(trial.box, outcome.fragility)
                progress(next(finished), tried)

        for boxes in blocks.rounds(plan.seed, found=lambda: len(sheets)):
            tried += len(boxes)
            run_tasks(box_tasks(run_trial, setup, boxes), receive, plan.workers)
        for model, tally in zip(models, tallies, strict=True):
            if not tally.pixels:
                raise SceneError(
                    f"{model.source} maps nothing in {scene.source}: it is all cloud or nodata. "
                    "Test a clear scene, or pass --no-cloud-mask."
                )

    results: list[dict[str, Any]] = [
        {"name": name} | tally.summary(len(blocks.boxes))
        for name, tally in zip(model_names(models), tallies, strict=True)
    ]
    for result in results:
        for row, damage in zip(result["conditions"], damages, strict=True):
            row["dropped"] = damage.dropped
    sample = {
        "block_size": blocks.side,
        "blocks": len(blocks.boxes),
        "drawn": tried,
        "with_data": len(sheets),
    }
    return {
        "kind": "scene",
        "score": "agreement",
        "height": grid.height,
        "width": grid.width,
        "sample": sample if blocks.is_sample else None,
        "targets": {condition.target: list(condition.bands) for condition in conditions},
        "models": results,
    }, sheets


def _fragility_writer(
    path: Path, job: MapJob, plan: Plan
) -> AbstractContextManager[Callable[[Box, np.ndarray], None]]:
    tags = MapHeader.of(job).provenance | {"GEOINFER_FRAGILITY_VERSION": str(RASTER_VERSION)}
    threads = plan.workers or usable_cpus()
    return cog_writer(path, job.grid, "fragility (%)", tags, FRAGILITY_LEGEND, threads, nodata=UNMEASURED)
