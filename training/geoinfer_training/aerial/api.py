"""`geoinfer pretrain` as a Python verb. Torch loads on first use."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoinfer.extras import naming_missing_extra
from geoinfer_training.job import Job
from geoinfer_training.recipe import load_recipe

if TYPE_CHECKING:
    from geoinfer.scenes import ReadOptions


@naming_missing_extra()
def pretrain(
    earlier: str | Path,
    later: str | Path,
    output: str | Path,
    *,
    recipe: str | Path | None = None,
    changes: Sequence[str] = (),
    init: str | Path | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Pre-train on two folders of matching images, or two overlapping rasters, and give the report."""
    from geoinfer.scenes import ReadOptions
    from geoinfer_training.aerial.pretraining import pretrain_encoder

    job = Job(
        source=str(earlier),
        folder=Path(output),
        recipe=load_recipe(str(recipe or "pretrain"), changes),
        reading=reading or ReadOptions(),
        init=None if init is None else str(init),
        seed=seed,
        overwrite=overwrite,
    )
    return pretrain_encoder(job, str(later))
