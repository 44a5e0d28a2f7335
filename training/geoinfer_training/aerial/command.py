"""geoinfer pretrain"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geoinfer.cli.options import reporting
from geoinfer_training.aerial.api import pretrain
from geoinfer_training.command import run_options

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
@run_options
@reporting(describe)
def command(earlier: str, later: str, output: Path, reading: ReadOptions, **options: Any) -> dict[str, Any]:
    """Pre-train an aerial encoder on two dates of RGB imagery, with no labels.

    EARLIER and LATER are two folders of images that match by name, or two overlapping rasters in any
    projections. Without --init, it starts from the shipped aerial model. Repeat the command
    to resume a run that was stopped.
    """
    if not (report := pretrain(earlier, later, output, reading=reading, **options)):
        raise click.exceptions.Exit  # Under torchrun, the main process alone reports.
    return report
