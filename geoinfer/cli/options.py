"""Options that several commands share, defined once."""

import functools
import json
import logging
import math
import warnings
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]


class Number(click.FloatRange):
    """click's own float types accept `nan` and `inf`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


POSITIVE = Number(min=0, min_open=True)

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that already exist.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seed of every random choice."
)


def reporting(describe: Callable[[dict[str, Any]], str]) -> Callable[[Command], Command]:
    """Add --json, -q and -v to a command that returns its result as a dict; `describe` words it."""

    def decorate(run: Command) -> Command:
        @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
        @click.option("-q", "--quiet", is_flag=True, help="Print errors only.")
        @click.option("-v", "--verbose", is_flag=True, help="Say more about each step.")
        @functools.wraps(run)
        def report(*, as_json: bool, quiet: bool, verbose: bool, **arguments: Any) -> None:
            _log_to_stderr(logging.ERROR if quiet else logging.DEBUG if verbose else logging.INFO)
            result = run(**arguments)
            if as_json:
                click.echo(json.dumps(result))
            elif not quiet:
                click.echo(describe(result))

        return report

    return decorate


def scene_options(run: Command) -> Command:
    """Add the options that say how to read pixels. The command receives them as `reading`."""

    @click.option("--bands", metavar="B02,B03,...", help="Name the scene's bands, in the file's order.")
    @click.option("--scale", type=POSITIVE, help="Reflectance = stored value x scale + offset.")
    @click.option(
        "--offset", type=Number(), metavar="FLOAT", help="See --scale. -0.1 undoes the +1000 offset."
    )
    @click.option("--pixel-size", type=POSITIVE, metavar="M", help="Ground size of a pixel, in metres.")
    @functools.wraps(run)
    def gather(
        *, bands: str | None, scale: float | None, offset: float | None, pixel_size: float | None, **rest: Any
    ) -> Any:
        from geoinfer.scenes import ReadOptions

        names = tuple(name.strip() for name in bands.split(",")) if bands else None
        return run(
            reading=ReadOptions(bands=names, scale=scale, offset=offset, pixel_size=pixel_size), **rest
        )

    return gather


def _log_to_stderr(level: int) -> None:
    # Summaries say when a scene is not georeferenced, and rasterio also says it of its own scratch rasters.
    warnings.filterwarnings("ignore", message=".*(geotransform|identity matrix|Affine.identity)")
    for package in ("geoinfer", "geoinfer_training", "geoinfer_export"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(level)
