"""The tables of docs/group-cl-rc.md.

    python benchmarks/group_cl_rc.py variants CHIPS FOLDER [--recipe NAME] [--set KEY=VALUE]...
    python benchmarks/group_cl_rc.py retention CHIPS MODEL...

CHIPS is a set of multispectral chips with a validation or test split. `variants` keeps its runs in
FOLDER and reuses those that have finished, so give each recipe a folder of its own.
"""

import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import click
import numpy as np

from geoinfer.models.model import load_model
from geoinfer.quality.chip_lists import list_chips
from geoinfer.quality.chip_reading import read_chips
from geoinfer.quality.corruptions import FAMILIES, target_channels
from geoinfer.quality.evaluation import choose_split, reference_classes, score_all
from geoinfer.quality.metrics import Confusion
from geoinfer.quality.robustness.plan import Plan
from geoinfer.quality.robustness.run import Subject, measure_robustness
from geoinfer.scenes import ReadOptions
from geoinfer_training import train

# The paper's macro-F1: clean, then under each family.
PAPER = {
    "ms_only": ("0.988", "0.938", "0.892", "0.691", "0.617"),
    "group_cl": ("", "0.984", "0.942", "0.883", "0.808"),
    "group_rc": ("", "0.986", "0.977", "0.881", "0.929"),
    "group_cl_rc": ("0.989", "0.985", "0.977", "0.934", "0.932"),
}
SEEDS = (0, 1, 2)


@click.group()
def main() -> None:
    logging.basicConfig(format="%(message)s")


@main.command()
@click.argument("chips", type=Path)
@click.argument("folder", type=Path)
@click.option("--recipe", default="variants")
@click.option("--set", "changes", multiple=True)
@click.option("--variant", "names", multiple=True, default=(*PAPER, "combined"))
def variants(chips: Path, folder: Path, recipe: str, changes: Sequence[str], names: Sequence[str]) -> None:
    """Macro-F1, clean and under each corruption, as mean and deviation over seeds."""
    print_header(["Variant", "Parameters", "CPU s an epoch", "Clean", *FAMILIES])
    for name in names:
        corruption = [] if name in PAPER else ["objective.corruption=all"]
        settings = [*corruption, *changes, f"objective.variant={name}"]
        trials = [trial(chips, folder / f"{name}-{seed}", recipe, settings, seed) for seed in SEEDS]
        scores = ([figures[column] for figures in trials] for column in ("clean", *FAMILIES))
        cost = (
            f"{trials[0]['parameters'] / 1e6:.2f} M",
            f"{fmean(figures['seconds'] for figures in trials):.1f}",
        )
        print_row([f"`{name}`", *cost, *(f"{fmean(values):.3f} ± {stdev(values):.3f}" for values in scores)])
        if name in PAPER:
            print_row(["in the paper", "", "", *PAPER[name]])


@main.command()
@click.argument("chips", type=Path)
@click.argument("models", nargs=-1, required=True)
def retention(chips: Path, models: Sequence[str]) -> None:
    """Clean macro-F1, the share of it that each corruption leaves, and macro-F1 from RGB alone."""
    print_header(["Model", "Clean", *FAMILIES, "RGB alone"])
    for model in models:
        results = [robustness(chips, model, seed) for seed in SEEDS]
        kept = (
            fmean(result["corruptions"][family]["retention"] for result in results) for family in FAMILIES
        )
        figures = results[0]["clean_score"], *kept, visible_only(chips, model)
        print_row([f"`{model}`", *(f"{figure:.3f}" for figure in figures)])


def trial(chips: Path, run: Path, recipe: str, changes: Sequence[str], seed: int) -> dict[str, float]:
    stored = run / "figures.json"
    if not stored.exists():
        report = train("multispectral", chips, run, recipe=recipe, changes=changes, seed=seed)
        result = robustness(chips, report["model"], seed)
        figures = {family: result["corruptions"][family]["score"] for family in FAMILIES}
        seconds = fmean(epoch["cpu_seconds"] for epoch in json.loads((run / "history.json").read_text()))
        figures |= {"clean": result["clean_score"], "parameters": report["parameters"], "seconds": seconds}
        stored.write_text(json.dumps(figures))
    return json.loads(stored.read_text())


def robustness(chips: Path, model: str, seed: int) -> dict[str, Any]:
    return measure_robustness(Subject(chips, [model]), Plan(seed=seed, workers=1))["models"][0]


def visible_only(source: Path, name: str) -> float:
    model, listed = load_model(name), choose_split(list_chips(source), None, source)
    chips = np.stack(list(read_chips(model, [chip.path for chip in listed], ReadOptions())))
    chips[:, list(target_channels("non_rgb", model.card.bands))] = 0
    predicted = np.argmax(list(score_all(model, chips)), axis=1)
    return Confusion.of(reference_classes(model, listed), predicted, len(model.card.classes)).macro_f1


def print_header(columns: Sequence[str]) -> None:
    print_row(columns)
    print_row("---" for _ in columns)


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
