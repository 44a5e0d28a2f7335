"""`geoinfer sample`."""

from pathlib import Path
from typing import Any

import click

from geoinfer.cli.options import overwrite_option, reporting, seed_option
from geoinfer.quality.accuracy.sample_file import REFERENCE_FIELD, SUFFIXES, sample
from geoinfer.quality.accuracy.sampling import DEFAULT_COUNT, FEWEST_POINTS, MAX_COUNT, RARE_CLASS_POINTS


def describe(result: dict[str, Any]) -> str:
    lines = ["{output}: {points:,} points".format_map(result), ""]
    lines += ["{code:>3} {name:<22} {share:>7.1%} {points:>7,}".format_map(row) for row in result["classes"]]
    advice = (
        f"Put each point's true class in the field {REFERENCE_FIELD}, then give the file to geoinfer assess."
    )
    return "\n".join([*lines, "", advice])


@click.command("sample")
@click.argument("map_path", metavar="MAP", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help=f"One of {', '.join(SUFFIXES)}. Default: <map>.sample.gpkg here.",
)
@click.option("-n", "--count", type=click.IntRange(1, MAX_COUNT), default=DEFAULT_COUNT, show_default=True)
@click.option(
    "--min-per-class",
    type=click.IntRange(FEWEST_POINTS, MAX_COUNT),
    help=f"Default: {RARE_CLASS_POINTS}, or less if that would take over half of the points.",
)
@seed_option
@overwrite_option
@reporting(describe)
def command(map_path: Path, output: Path | None, **options: Any) -> dict[str, Any]:
    """Draw random points from each class of MAP, to be labelled and given to `geoinfer assess`."""
    return sample(map_path, output or f"{map_path.stem}.sample.gpkg", **options)
