"""One block of a scene, mapped clean and under every damage."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from geoinfer.engine.job import MapJob
from geoinfer.engine.tile import quicklook_pixels
from geoinfer.engine.view import View
from geoinfer.errors import ModelError
from geoinfer.grid import Box
from geoinfer.quality.degradation.damage import Damage
from geoinfer.quality.degradation.scene import DegradedScene, Reader
from geoinfer.quality.metrics import Confusion

UNMEASURED = 255


@dataclass(frozen=True)
class Setup:
    """`views` has, for each job, a view for each damage. Thumbnails hold one pixel in `step`."""

    jobs: Sequence[MapJob]
    damages: Sequence[Damage]
    views: Sequence[Sequence[View]]
    step: int

    @classmethod
    def of(cls, jobs: Sequence[MapJob], damages: Sequence[Damage], step: int) -> Setup:
        return cls(jobs, damages, [[_view(job, damage) for damage in damages] for job in jobs], step)


@dataclass(frozen=True)
class Outcome:
    """What happened to one model's map.

    `changes` counts the mapped pixels for each damage, clean class and damaged class; the last class
    is nodata, which cloud becomes. `fragility` is the per cent of the damages that change a pixel.
    `thumbnails` has the clean map, then one for each damage, then the fragility.
    """

    changes: np.ndarray
    fragility: np.ndarray
    thumbnails: np.ndarray


@dataclass(frozen=True)
class Trial:
    """`box` is on the map's grid. `picture` is the thumbnail's true colour, with NaN for nodata."""

    box: Box
    outcomes: Sequence[Outcome]
    picture: np.ndarray | None


def run_trial(setup: Setup, box: Box) -> Trial:
    scene, area, step = setup.jobs[0].scene, setup.jobs[0].area.box, setup.step
    # A tile takes two reads at most, except of a large cube, whose pieces would not fit in memory.
    read_once = functools.lru_cache(maxsize=2)(scene.read)
    outcomes = [_outcome(setup, model, read_once, box) for model in range(len(setup.jobs))]
    if all((outcome.fragility == UNMEASURED).all() for outcome in outcomes):
        return Trial(box, outcomes, None)
    colours, shown = (
        scene.read(box.shift(area.top, area.left), scene.true_colour),
        quicklook_pixels(box, step),
    )
    return Trial(box, outcomes, np.where(colours.valid[shown], colours.values[:, *shown], np.nan))


def _view(job: MapJob, damage: Damage) -> View:
    """A graph model fills in the bands that it knows to be dead, as it does for `classify`."""
    if not (damage.dropped and job.view.projection):
        return job.view
    reading = job.scene.reading
    alive = {band: position for band, position in reading.positions.items() if band not in damage.dropped}
    with suppress(ModelError):  # more than it can fill in, so it gets zeros
        return View.of(replace(job.scene, reading=replace(reading, positions=alive)), job.model)
    return job.view


def _outcome(setup: Setup, model: int, read_clean: Reader, box: Box) -> Outcome:
    job, damages = setup.jobs[model], setup.damages

    def classify(damage: Damage | None, view: View) -> np.ndarray:
        scene = DegradedScene.of(job.scene, damage, read_clean)
        return replace(job, scene=scene, view=replace(view, scene=scene)).classify_tile(box).classes

    codes = [entry.code for entry in job.model.card.legend]
    index_of = np.full(256, len(codes), np.uint8)
    index_of[codes] = range(len(codes))
    clean, shown = classify(None, job.view), quicklook_pixels(box, setup.step)
    mapped, times_changed = clean > 0, np.zeros(box.shape, np.float32)
    before, changes, thumbnails = index_of[clean[mapped]], [], [clean[shown]]
    for damage, view in zip(damages, setup.views[model], strict=True):
        damaged = classify(damage, view) if before.size else clean
        times_changed += damaged != clean
        changes.append(Confusion.of(before, index_of[damaged[mapped]], len(codes) + 1).counts[:-1])
        thumbnails.append(damaged[shown].copy())
    # Rounding up keeps 0 for the pixels that nothing changes.
    fragility = np.where(mapped, np.ceil(100 * times_changed / len(damages)), UNMEASURED).astype(np.uint8)
    return Outcome(np.stack(changes), fragility, np.stack([*thumbnails, fragility[shown]]))
