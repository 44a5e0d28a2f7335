"""From a scene to a map on disk: what `geoinfer classify` does."""

from functools import partial
from pathlib import Path
from typing import Any

from geoinfer.engine.execution import tile_tasks
from geoinfer.engine.job import MapJob
from geoinfer.maps.fingerprint import fingerprint
from geoinfer.maps.header import MapHeader
from geoinfer.maps.writer import MapSource, Progress, WriteOptions, write_tiles
from geoinfer.models.choice import missing_bands


def produce_map(
    job: MapJob, path: Path, options: WriteOptions, progress: Progress = lambda done, total: None
) -> dict[str, Any]:
    return describe_job(job) | write_tiles(job_source(job), path, options, progress)


def job_source(job: MapJob) -> MapSource:
    inputs = [*job.scene.files, *([job.options.aoi] if job.options.aoi else [])]
    return MapSource(
        MapHeader.of(job), job.tiles(), partial(tile_tasks, job), fingerprint(job), job.scene.source, inputs
    )


def describe_job(job: MapJob) -> dict[str, Any]:
    scene, model = job.scene, job.model
    return {
        "scene": scene.source,
        "model": {"name": model.card.name, "sha256": model.sha256, "precision": model.card.precision},
        "device": job.device,
        "height": job.grid.height,
        "width": job.grid.width,
        "pixel_size": scene.pixel_size,
        "resampled_to": model.card.pixel_size if job.view.is_resampled else None,
        "reading": {decision.subject: decision.value for decision in scene.decisions},
        "missing_bands": missing_bands(scene, model),
    }
