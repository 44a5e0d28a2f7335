"""`geoinfer assess`."""

from pathlib import Path
from typing import Any

import click

from geoinfer.cli.options import overwrite_option, reporting
from geoinfer.quality.accuracy.assessment import assess
from geoinfer.quality.accuracy.design import DESIGNS
from geoinfer.quality.accuracy.wording import class_table, verdict


def describe(result: dict[str, Any]) -> str:
    columns, rows = class_table(result)
    numbered = [[f"{number} {name}", *rest] for number, (name, *rest) in enumerate(rows, start=1)]
    matrix = [
        [row[0], *(f"{count:,}" for count in counts)]
        for row, counts in zip(numbered, result["error_matrix"], strict=True)
    ]
    heading = ["Map \\ reference", *(str(number + 1) for number in range(len(rows)))]
    parts = ["\n".join(verdict(result)), _aligned([columns, *numbered]), _aligned([heading, *matrix])]
    return "\n\n".join(parts + ([f"Wrote {result['report']}"] if result["report"] else []))


def _aligned(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)


@click.command("assess")
@click.argument("map_path", metavar="MAP")
@click.option("--reference", required=True, metavar="FILE", help="Points (CSV too), polygons or a raster.")
@click.option("--label-field", metavar="NAME", help="The field that holds the true class.")
@click.option(
    "--legend", type=Path, metavar="CSV", help="What the reference's labels mean: columns reference and map."
)
@click.option(
    "--design",
    type=click.Choice(DESIGNS),
    help="The points are a random sample from elsewhere: stratified by this map's classes, or simple.",
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Also write an HTML report.")
@overwrite_option
@reporting(describe)
def command(**options: Any) -> dict[str, Any]:
    """Compare MAP with a reference. A random sample also gives class areas with 95% intervals."""
    return assess(**options)
