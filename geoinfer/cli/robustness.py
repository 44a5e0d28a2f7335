"""`geoinfer robustness`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from geoinfer.cli.map_options import (
    aoi_option,
    bounds_option,
    cloud_mask_option,
    device_option,
    workers_option,
)
from geoinfer.cli.options import POSITIVE, Number, overwrite_option, reporting, scene_options, seed_option
from geoinfer.cli.progress import progress_bar
from geoinfer.engine.job import MapOptions
from geoinfer.quality.corruptions import FAMILIES, SEVERITIES
from geoinfer.quality.robustness.plan import SAMPLE_MEGAPIXELS, WHOLE_MEGAPIXELS, Plan
from geoinfer.quality.robustness.run import Subject, measure_robustness, open_source
from geoinfer.quality.robustness.wording import failure, verdict
from geoinfer.scenes import ReadOptions


def describe(result: dict[str, Any]) -> str:
    files = [result["report"], *(model["fragility"] for model in result["models"] if "fragility" in model)]
    return "\n".join([*verdict(result), "", f"Wrote {', '.join(files)}"])


@click.command("robustness")
@click.argument("source", metavar="SCENE|CHIPS")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Default: <name>.robustness.html here.")
@click.option("--model", "models", multiple=True, metavar="NAME|FILE", help="Repeat it to compare models.")
@click.option("--fail-below", type=Number(0, 1), metavar="SHARE", help="Exit with 1 if a retention is lower.")
@click.option(
    "--corruption",
    "corruptions",
    multiple=True,
    type=click.Choice(FAMILIES, case_sensitive=False),
    help="Test only these.",
)
@click.option(
    "--target", "targets", multiple=True, metavar="GROUP", help="Hit only these bands; see degrade."
)
@click.option(
    "--severity", "severities", multiple=True, type=click.IntRange(1, SEVERITIES[-1]), help="Test only these."
)
@click.option(
    "--megapixels",
    type=POSITIVE,
    help=f"Sample this much. Default: all of a scene up to {WHOLE_MEGAPIXELS:g}, else {SAMPLE_MEGAPIXELS:g}.",
)
@click.option("--split", type=click.Choice(["train", "val", "test"]), help="The part of split chips to test.")
@seed_option
@aoi_option
@bounds_option
@cloud_mask_option
@device_option
@workers_option
@overwrite_option
@scene_options
@reporting(describe)
def command(
    source: str,
    output: Path | None,
    models: tuple[str, ...],
    reading: ReadOptions,
    no_cloud_mask: bool,
    overwrite: bool,
    **options: Any,
) -> dict[str, Any]:
    """Test how much survives damaged input: of the map of SCENE, or of macro-F1 on labelled CHIPS."""
    reading = dataclasses.replace(reading, cloud_mask=not no_cloud_mask)
    area = {name: options.pop(name) for name in ("aoi", "bounds", "device")}
    mapping = MapOptions(cloud_mask=reading.cloud_mask, **area)
    subject = Subject(open_source(source, reading), models, reading, mapping)
    path = output or Path(f"{subject.name}.robustness.html")
    with progress_bar(subject.name) as report:
        result = measure_robustness(subject, Plan(**options), path, overwrite, report)
    # The result is printed first, for a pipeline to keep.
    click.get_current_context().call_on_close(lambda: _enforce(result))
    return result


def _enforce(result: dict[str, Any]) -> None:
    if message := failure(result):
        raise click.ClickException(message)
