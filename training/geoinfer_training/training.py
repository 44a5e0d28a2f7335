"""From a request to the trainer that serves it."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoinfer.extras import naming_missing_extra
from geoinfer_training.errors import RecipeError
from geoinfer_training.job import Job
from geoinfer_training.recipe import load_recipe

if TYPE_CHECKING:
    from geoinfer.scenes import ReadOptions

# Each module has `default_recipe(has_labels, init)` and TRAINERS, from a recipe's `trainer` to the
# module that holds its `train(job)`. The first trainer serves recipes that name none.
METHODS = {
    "multispectral": "geoinfer_training.multispectral.choice",
    "aerial": "geoinfer_training.aerial.choice",
    "hyperspectral": "geoinfer_training.hyperspectral.choice",
}


@naming_missing_extra()
def train(
    method: str,
    source: str | Path,
    output: str | Path,
    *,
    labels: str | Path | None = None,
    label_field: str | None = None,
    recipe: str | Path | None = None,
    changes: Sequence[str] = (),
    init: str | Path | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """What `geoinfer train` does. Gives its report, which under torchrun is empty but in the main process."""
    from geoinfer.scenes import ReadOptions

    if method not in METHODS:
        raise RecipeError(f"There is no method {method!r}. Use one of: {', '.join(METHODS)}.")
    choice = import_module(METHODS[method])
    init = None if init is None else str(init)
    chosen = load_recipe(str(recipe or choice.default_recipe(labels is not None, init)), changes)
    trainer = str(chosen.values.get("trainer", next(iter(choice.TRAINERS))))
    if trainer not in choice.TRAINERS:
        raise RecipeError(
            f"Recipe {chosen.name} names the trainer {trainer}, which {method} training lacks. "
            f"Use one of: {', '.join(choice.TRAINERS)}."
        )
    job = Job(
        source=str(source),
        folder=Path(output),
        recipe=chosen,
        reading=reading or ReadOptions(),
        labels=None if labels is None else Path(labels),
        label_field=label_field,
        init=init,
        seed=seed,
        overwrite=overwrite,
    )
    return import_module(choice.TRAINERS[trainer]).train(job)
