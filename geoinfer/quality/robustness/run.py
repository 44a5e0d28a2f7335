"""What `geoinfer robustness` does: from a scene or chips to the result and its files."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from geoinfer.engine.job import MapJob, MapOptions
from geoinfer.errors import GeoinferError
from geoinfer.models.choice import choose_model
from geoinfer.models.model import Model
from geoinfer.outputs import check_target, staged
from geoinfer.quality.report import check_report_path, write_report
from geoinfer.quality.robustness.comparison import compare_models
from geoinfer.quality.robustness.page import robustness_report
from geoinfer.quality.robustness.plan import Plan, Progress
from geoinfer.quality.robustness.survey import survey_scene
from geoinfer.scenes import ReadOptions, Scene, is_scene, open_scene

RESULT_VERSION = 1


@dataclass(frozen=True)
class Subject:
    """What is tested. Without `models`, the default for the sensor."""

    source: Scene | Path
    models: Sequence[str | Path | Model] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    mapping: MapOptions = field(default_factory=MapOptions)

    @property
    def name(self) -> str:
        return self.source.name if isinstance(self.source, Scene) else self.source.resolve().stem


def open_source(source: Any, reading: ReadOptions) -> Scene | Path:
    """A scene, or the path of a set of labelled chips."""
    if isinstance(source, str | Path):
        path = Path(source)
        has_folders = path.is_dir() and any(child.is_dir() for child in path.iterdir())
        if path.suffix.lower() == ".csv" or (has_folders and not is_scene(path)):
            return path
    return source if isinstance(source, Scene) else open_scene(source, reading)


def measure_robustness(
    subject: Subject,
    plan: Plan,
    report: Path | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
) -> dict[str, Any]:
    """With `report`, write it and, for a scene, each model's fragility raster beside it."""
    source, mapping = subject.source, subject.mapping
    rasters = []
    if report is not None:
        check_report_path(report, overwrite)
        if isinstance(source, Scene):
            numbers = ["", *range(2, len(subject.models) + 1)]
            rasters = [report.with_suffix(f".fragility{number}.tif") for number in numbers]
            for raster in rasters:
                check_target(raster, overwrite, source.files)

    with ExitStack() as stack:
        temporary = report and stack.enter_context(staged(report, overwrite))
        if isinstance(source, Scene):
            if plan.split:
                raise GeoinferError(f"{source.source} is a scene, and --split is for chips. Leave it out.")
            models = [choose_model(source, model) for model in subject.models] or [choose_model(source)]
            jobs = [MapJob.of(source, model, mapping) for model in models]
            staging = [temporary.with_name(raster.name) for raster in rasters] if temporary else []
            result, sheets = survey_scene(jobs, plan, staging, progress)
        else:
            from geoinfer.quality.robustness.chips import score_chip_set

            if mapping.aoi or mapping.bounds or mapping.device not in ("auto", "cpu"):
                raise GeoinferError(f"{source} holds chips, so leave out --aoi, --bounds and --device.")
            result, sheets = score_chip_set(source, subject.models, subject.reading, plan, progress), None
        for model, raster in zip(result["models"], rasters, strict=False):
            model["fragility"] = str(raster)
        retention = min(model["retention"] for model in result["models"])
        result = {
            "version": RESULT_VERSION,
            "source": source.source if isinstance(source, Scene) else str(source),
            "report": report and str(report),
            "seed": plan.seed,
            "retention": retention,
            "fail_below": plan.fail_below,
            "passed": None if plan.fail_below is None else retention >= plan.fail_below,
            **result,
            "comparisons": compare_models(result["models"], plan.seed),
        }
        if temporary is not None:
            write_report(robustness_report(result, subject.name, sheets), temporary, False)
    return result
