"""A scene whose pixels are damaged as they are read, so that any model can map it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from geoinfer.grid import Box
from geoinfer.quality.corruptions import STRENGTHS, draw_corruption
from geoinfer.quality.degradation.damage import Damage
from geoinfer.scenes import Pixels, Scene

# One margin for all corruptions lets them share a read of the clean scene.
MARGIN = max(
    draw_corruption(family, len(levels) - 1, (), np.random.default_rng(0)).halo
    for family, levels in STRENGTHS.items()
)

Reader = Callable[[Box, tuple[str, ...]], Pixels]


@dataclass(frozen=True, eq=False, repr=False)
class DegradedScene(Scene):
    """Without `damage` it is the clean scene. What `read_clean` gives is never written to."""

    damage: Damage | None
    read_clean: Reader

    @classmethod
    def of(cls, scene: Scene, damage: Damage | None, read_clean: Reader | None = None) -> DegradedScene:
        return cls(scene.delivery, scene.reading, scene.options, damage, read_clean or scene.read)

    def read(self, box: Box, bands: Sequence[str]) -> Pixels:
        around = box.grow(MARGIN).overlap(self.grid.box)
        clean, inner = self.read_clean(around, tuple(bands)), box.within(around)
        if self.damage is None:
            values = clean.values[:, *inner].copy()
        else:
            reach = box.grow(self.damage.corruption.halo).overlap(around)
            values = self.damage.apply(clean.values[:, *reach.within(around)], bands, reach)
            values = np.ascontiguousarray(values[:, *box.within(reach)])
            if self.sensor == "rgb":
                values.clip(0, 1, out=values)
        return Pixels(values, clean.valid[inner].copy(), clean.clear[inner].copy())
