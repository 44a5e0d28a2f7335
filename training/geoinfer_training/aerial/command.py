"""geoinfer pretrain"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geoinfer.cli.options import overwrite_option, reporting, scene_options
from geoinfer_training.aerial.api import pretrain

if TYPE_CHECKING:
    from geoinfer.scenes import ReadOptions


def describe(report: dict[str, Any]) -> str:
    failed = len(report["unregistered"])
    return (
        f"Trained on {report['registered']} pairs, with a median of {report['median_inliers']:g} inliers. "
        f"{failed} could not be registered: see {report['registration']}.\n"
        f"Next: geoinfer train aerial SOURCE --init {report['run']} -o RUN"
    )


@click.command("pretrain")
@click.argument("earlier")
@click.argument("later")
@click.option("-o", "--output", metavar="RUN", required=True, type=Path, help="The folder for the run.")
@click.option(
    "--recipe", metavar="NAME|FILE", default="pretrain", help="pretrain, pretrain-paper or a TOML file."
)
@click.option(
    "--set", "changes", metavar="KEY=VALUE", multiple=True, help="Change a setting: views.fill=blur."
)
@click.option("--init", metavar="RUN|NAME", help="Start from the encoder of a run, or of aerial.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seed of every random choice.")
@scene_options
@overwrite_option
@reporting(describe)
def command(earlier: str, later: str, output: Path, reading: ReadOptions, **options: Any) -> dict[str, Any]:
    """Pre-train an aerial encoder on two dates of RGB imagery, with no labels.

    EARLIER and LATER are two folders of images that match by name, or two overlapping rasters in any
    projections. Without --init, ImageNet weights are fetched from the Hugging Face Hub. Repeat the
    command to resume a run that was stopped.
    """
    if not (report := pretrain(earlier, later, output, reading=reading, **options)):
        raise click.exceptions.Exit  # Under torchrun, the main process alone reports.
    return report
