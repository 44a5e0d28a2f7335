"""The options of every command that makes maps."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import click

from geoinfer.cli.options import Command, Number, overwrite_option, scene_options
from geoinfer.engine.job import MAX_TILE_SIZE, MapOptions

MAX_WORKERS = 1024

min_area_option = click.option(
    "--min-area", type=Number(min=0), metavar="HA", help="Smallest polygon. Default: 25 pixels."
)

aoi_option = click.option("--aoi", type=click.Path(path_type=Path), help="Map only inside these polygons.")
bounds_option = click.option(
    "--bounds",
    nargs=4,
    type=Number(),
    metavar="W S E N",
    help="Map only this box: degrees, or the scene's units.",
)
tile_size_option = click.option(
    "--tile-size", type=click.IntRange(1, MAX_TILE_SIZE), metavar="PX", help="Side of one task."
)
workers_option = click.option(
    "--workers", type=click.IntRange(1, MAX_WORKERS), metavar="N", help="Threads. Default: usable CPUs."
)
device_option = click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda", "tensorrt"]), default="auto"
)
cloud_mask_option = click.option("--no-cloud-mask", is_flag=True, help="Give cloudy pixels a class too.")

_OPTIONS = [
    click.option("--model", metavar="NAME|FILE", help="A shipped model or a model file. Default: by sensor."),
    aoi_option,
    bounds_option,
    click.option("--stride", type=click.IntRange(min=1), metavar="PX", help="Step of a window model."),
    tile_size_option,
    workers_option,
    click.option("--scheduler", metavar="ADDRESS", help="Compute on this Dask cluster."),
    device_option,
    cloud_mask_option,
    click.option("--confidence", is_flag=True, help="Also write each pixel's confidence."),
    overwrite_option,
]


def map_options(run: Command) -> Command:
    """The command receives `reading`, `mapping`, `model`, `workers`, `scheduler` and `overwrite`."""

    @functools.wraps(run)
    def gather(*, reading: Any, no_cloud_mask: bool, **rest: Any) -> Any:
        chosen = {
            field.name: rest.pop(field.name) for field in dataclasses.fields(MapOptions) if field.name in rest
        }
        return run(
            reading=dataclasses.replace(reading, cloud_mask=not no_cloud_mask),
            mapping=MapOptions(cloud_mask=not no_cloud_mask, **chosen),
            **rest,
        )

    decorated = scene_options(gather)
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
