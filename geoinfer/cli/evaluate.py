"""geoinfer evaluate"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from geoinfer.cli.options import reporting, scene_options
from geoinfer.cli.progress import progress_bar
from geoinfer.cli.score_text import describe_scores

if TYPE_CHECKING:
    from geoinfer.scenes import ReadOptions


@click.command("evaluate")
@click.argument("model")
@click.argument("chips")
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test"]),
    help="The part of a split set to score. Default: test, or else val.",
)
@scene_options
@reporting(describe_scores)
def command(model: str, chips: str, split: str | None, reading: ReadOptions) -> dict[str, Any]:
    """Score MODEL on labelled CHIPS: a folder with a sub-folder for each class, or a CSV manifest."""
    from geoinfer.quality.evaluation import evaluate

    with progress_bar("Scoring") as report:
        return evaluate(model, chips, split=split, reading=reading, progress=report)
