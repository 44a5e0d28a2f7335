"""`geoinfer classify`."""

import logging
import time
from pathlib import Path
from typing import Any

import click

from geoinfer.cli.map_options import map_options, min_area_option
from geoinfer.cli.options import reporting
from geoinfer.cli.progress import progress_bar
from geoinfer.engine.execution import open_runner
from geoinfer.engine.job import MapJob, MapOptions
from geoinfer.maps.production import produce_map
from geoinfer.maps.writer import WriteOptions
from geoinfer.models.choice import choose_model
from geoinfer.scenes import ReadOptions, open_scene

logger = logging.getLogger(__name__)


def describe(result: dict[str, Any]) -> str:
    model, pixels = result["model"], result["height"] * result["width"]
    facts = {
        "map": "{files[map]} ({width} x {height} px, {seconds:.1f} s)".format_map(result),
        **{role: path for role, path in result["files"].items() if role not in ("map", "legend")},
        "model": f"{model['name']} ({model['precision']}) on {result['device']}",
        **result["reading"],
    }
    if result["missing_bands"]:
        facts["mapped without"] = " ".join(result["missing_bands"])
    if result["resampled_to"]:
        facts["resampled"] = f"to {result['resampled_to']:g} m for the model"
    if result["pixel_size"] is None:
        facts["pixel size"] = "unknown, so taken to be that of the model's training data (see --pixel-size)"
    if result["tiles_resumed"]:
        facts["resumed"] = f"{result['tiles_resumed']} of {result['tiles']} tiles"
    facts["nodata or cloud"] = f"{result['nodata_pixels'] / pixels:.1%} of the map"
    lines = [f"{subject:<16} {value}" for subject, value in facts.items()]
    return "\n".join([*lines, "", *class_lines(result["classes"])])


def class_lines(classes: list[dict[str, Any]]) -> list[str]:
    lines, width = [], max((len(row["name"]) for row in classes), default=0)
    for row in sorted(classes, key=lambda row: -row["pixels"]):
        if row["pixels"]:
            size = f"{row['pixels']:>12,} px" if row["hectares"] is None else f"{row['hectares']:>12,.1f} ha"
            lines.append(f"{row['code']:>3} {row['name']:<{width}} {size} {row['share']:>7.1%}")
    return lines


@click.command("classify")
@click.argument("source", metavar="SCENE")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Default: <scene>.map.tif here.")
@click.option(
    "--vector", type=click.Path(path_type=Path), help="Also write polygons (.gpkg, .geojson, .fgb, .shp)."
)
@min_area_option
@map_options
@reporting(describe)
def command(
    source: str,
    output: Path | None,
    vector: Path | None,
    min_area: float | None,
    reading: ReadOptions,
    mapping: MapOptions,
    model: str | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> dict[str, Any]:
    """Turn SCENE into a class map, a Cloud Optimized GeoTIFF with a legend and a preview."""
    if min_area is not None and vector is None:
        raise click.UsageError("--min-area applies to polygons: give --vector too.")
    started = time.perf_counter()
    scene = open_scene(source, reading)
    for decision in scene.decisions:
        logger.debug("%s: %s (%s)", decision.subject, decision.value, decision.reason)
    chosen = choose_model(scene, model)
    with open_runner(workers, scheduler) as runner, progress_bar(scene.name) as report:
        job = MapJob.of(scene, chosen, mapping, runner.device(chosen, mapping.device))
        options = WriteOptions(overwrite, vector, min_area, workers, runner)
        result = produce_map(job, output or Path(f"{scene.name}.map.tif"), options, report)
    if not any(row["pixels"] for row in result["classes"]):
        logger.warning("%s is all cloud, so the map is empty. --no-cloud-mask maps it anyway.", scene.source)
    return result | {"seconds": time.perf_counter() - started}
