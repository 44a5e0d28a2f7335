"""`geoinfer degrade`."""

from pathlib import Path
from typing import Any

import click

from geoinfer.cli.map_options import tile_size_option, workers_option
from geoinfer.cli.options import overwrite_option, reporting, scene_options, seed_option
from geoinfer.cli.progress import progress_bar
from geoinfer.quality.corruptions import FAMILIES, SEVERITIES
from geoinfer.quality.degradation.copy import CopyOptions, write_degraded
from geoinfer.quality.degradation.targets import band_list
from geoinfer.scenes import ReadOptions, open_scene


def describe(result: dict[str, Any]) -> str:
    text = "{output}: {corruption} {severity} on {target}".format_map(result)
    dropped = f", without {' '.join(result['dropped'])}" if result["dropped"] else ""
    return f"{text} ({band_list(result['bands'])}){dropped}, seed {result['seed']}"


@click.command("degrade")
@click.argument("source", metavar="SCENE")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The GeoTIFF to write.")
@click.option("--corruption", type=click.Choice(FAMILIES, case_sensitive=False), required=True)
@click.option("--severity", type=click.IntRange(0, SEVERITIES[-1]), required=True, help="0 is a plain copy.")
@click.option(
    "--target",
    metavar="GROUP",
    help="nir, swir, nir+swir, non_rgb, all, a colour, a band, or nanometres as in 850-900. "
    "Default: nir+swir, or all for RGB.",
)
@seed_option
@tile_size_option
@workers_option
@overwrite_option
@scene_options
@reporting(describe)
def command(source: str, output: Path, reading: ReadOptions, **options: Any) -> dict[str, Any]:
    """Write a copy of SCENE with drift, masked patches, dead bands (kdrop) or all at once (cs2c)."""
    scene = open_scene(source, reading)
    with progress_bar(scene.name) as report:
        return write_degraded(scene, output, CopyOptions(**options), report)
