"""`geoinfer batch`."""

import sys
from pathlib import Path
from typing import Any

import click

from geoinfer.batches.run import BatchOptions, run_batch
from geoinfer.cli.classify import class_lines
from geoinfer.cli.map_options import map_options, min_area_option
from geoinfer.cli.options import reporting
from geoinfer.engine.job import MapOptions
from geoinfer.maps.writer import WriteOptions
from geoinfer.scenes import ReadOptions

COUNTS = {"mapped": "mapped", "unchanged": "up to date", "outside": "outside the area", "failed": "failed"}


def describe(result: dict[str, Any]) -> str:
    counts = ", ".join(f"{result[key]} {words}" for key, words in COUNTS.items() if result[key])
    facts = [("scenes", f"{counts} ({result['seconds']:.1f} s)"), ("record", result["record"])]
    facts += [("failed", scene["source"]) for scene in result["scenes"] if scene["outcome"] == "failed"]
    mosaic, table = result["mosaic"], []
    if mosaic and not mosaic["error"]:
        facts.append(
            ("mosaic", f"{mosaic['files']['map']} ({mosaic['maps']} of {len(result['scenes'])} scenes)")
        )
        table = ["", *class_lines(mosaic["classes"])]
    return "\n".join([f"{subject:<16} {value}" for subject, value in facts] + table)


@click.command("batch")
@click.argument("sources", metavar="SCENE|FOLDER|LIST...", nargs=-1, required=True)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), metavar="DIR", required=True, help="For the maps."
)
@click.option(
    "--mosaic", type=click.Path(path_type=Path), metavar="FILE", help="Also join the maps into this GeoTIFF."
)
@click.option(
    "--vector",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write polygons: of the mosaic, or without one as DIR/<scene>.FILE.",
)
@min_area_option
@map_options
@reporting(describe)
def command(
    sources: tuple[str, ...],
    output: Path,
    mosaic: Path | None,
    vector: Path | None,
    min_area: float | None,
    reading: ReadOptions,
    mapping: MapOptions,
    model: str | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> dict[str, Any]:
    """Map many scenes: files, folders, lists (.txt) or STAC item collections.

    A second run does only what failed, changed or was interrupted.
    """
    if min_area is not None and vector is None:
        raise click.UsageError("--min-area applies to polygons: give --vector too.")
    writing = WriteOptions(overwrite, vector, min_area, workers)
    result = run_batch(sources, output, BatchOptions(reading, mapping, writing, model, mosaic, scheduler))
    if not result["ok"]:
        # The result is printed first.
        click.get_current_context().call_on_close(lambda: sys.exit(1))
    return result
