"""What the user asked a trainer to do."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from geoinfer_training.recipe import Recipe

if TYPE_CHECKING:
    from geoinfer.scenes import ReadOptions


@dataclass(frozen=True)
class Job:
    """A trainer is a function from a job to its report. `init` is a run folder or a shipped model's name."""

    source: str
    folder: Path
    recipe: Recipe
    reading: ReadOptions
    labels: Path | None = None
    label_field: str | None = None
    init: str | None = None
    seed: int = 0
    overwrite: bool = False
