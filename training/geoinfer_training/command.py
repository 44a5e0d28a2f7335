"""geoinfer train"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geoinfer.cli.options import Command, overwrite_option, reporting, scene_options, seed_option
from geoinfer.cli.score_text import describe_scores
from geoinfer_training.training import METHODS, train

if TYPE_CHECKING:
    from geoinfer.scenes import ReadOptions


def run_options(run: Command) -> Command:
    """The options of every command that writes a run folder."""
    options: list[Callable[[Any], Any]] = [
        click.option(
            "-o", "--output", metavar="RUN", required=True, type=Path, help="The folder for the run."
        ),
        click.option("--recipe", metavar="NAME|FILE", help="A shipped recipe, or a TOML file."),
        click.option(
            "--set", "changes", metavar="KEY=VALUE", multiple=True, help="Change a setting: loop.epochs=10."
        ),
        click.option(
            "--init", metavar="RUN|NAME", help="Start from the weights of a run or a shipped model."
        ),
        seed_option,
        scene_options,
        overwrite_option,
    ]
    for option in reversed(options):
        run = option(run)
    return run


def describe(report: dict[str, Any]) -> str:
    scores = [describe_scores(report), ""] if "confusion" in report else []
    return "\n".join([*scores, *report.get("notes", ()), f"Wrote {report['model']}"])


@click.command("train")
@click.argument("method", type=click.Choice(list(METHODS)))
@click.argument("source")
@click.option("--labels", metavar="FILE", type=Path, help="Polygons, points or a label raster for a scene.")
@click.option("--label-field", metavar="NAME", help="The attribute that holds the class.")
@run_options
@reporting(describe)
def command(method: str, source: str, output: Path, reading: ReadOptions, **options: Any) -> dict[str, Any]:
    """Train a model on SOURCE and write it to RUN/model.onnx.

    SOURCE is a folder with a sub-folder of chips for each class, a CSV manifest of path, label and
    split, or a scene with --labels. Repeat the command to resume a run that was stopped.
    """
    if options["label_field"] and not options["labels"]:
        raise click.UsageError("--label-field names a field of --labels. Give that file too.")
    if not (report := train(method, source, output, reading=reading, **options)):
        raise click.exceptions.Exit  # Under torchrun, the main process alone reports.
    return report
