"""What a robustness test is asked to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from geoinfer.errors import GeoinferError
from geoinfer.models.model import Model
from geoinfer.quality.degradation.damage import Condition, condition_grid
from geoinfer.quality.degradation.targets import Targets

# By default a scene is tested whole up to the first, and otherwise sampled down to the second.
WHOLE_MEGAPIXELS, SAMPLE_MEGAPIXELS = 4.2, 2.0

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Plan:
    """An empty `corruptions`, `targets` or `severities` stands for all the usual ones."""

    corruptions: Sequence[str] = ()
    targets: Sequence[str] = ()
    severities: Sequence[int] = ()
    seed: int = 0
    megapixels: float | None = None
    split: str | None = None
    fail_below: float | None = None
    workers: int | None = None

    def conditions(self, targets: Targets) -> list[Condition]:
        chosen = {target: targets.resolve(target) for target in self.targets} or targets.standard
        grid = condition_grid(chosen, len(targets.bands), self.corruptions, self.severities)
        if not grid:
            raise GeoinferError(
                f"Nothing is left to test on {targets.source}: K-drop has one severity for each band of its "
                "target, and must leave a band. Choose a lower --severity or another --target."
            )
        return grid


def model_names(models: Sequence[Model]) -> list[str]:
    """The shortest names that tell the models apart."""
    for names in ([model.card.name for model in models], [model.source for model in models]):
        if len(set(names)) == len(models):
            return names
    return [f"{model.source} ({number})" for number, model in enumerate(models, start=1)]
