"""The tested blocks as pictures: in place if they are the whole map, else side by side."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from geoinfer.engine.orientation import Orientation
from geoinfer.engine.tile import quicklook_box
from geoinfer.grid import Box, Grid
from geoinfer.maps.preview import paint_classes, paint_scene
from geoinfer.models.card import MapClass
from geoinfer.quality.robustness.blocks import Blocks
from geoinfer.quality.robustness.trial import UNMEASURED, Trial

GAP = 3
# The highest per cent of each colour.
FRAGILITY_STEPS = {0: "#e4ebf0", 10: "#fee391", 25: "#fe9929", 50: "#d7301f", 100: "#67000d"}
FRAGILITY_LEGEND = tuple(
    MapClass(
        name=f"{per_cent}%",
        code=per_cent,
        colour=next(colour for top, colour in FRAGILITY_STEPS.items() if per_cent <= top),
    )
    for per_cent in range(101)
)


class Sheets:
    def __init__(self, blocks: Blocks, grid: Grid, legends: Sequence[Sequence[MapClass]]) -> None:
        self._blocks, self._legends = blocks, legends
        self._orientation = Orientation.of(grid)
        self._thumbnails: dict[Box, tuple[np.ndarray, list[np.ndarray]]] = {}

    def __len__(self) -> int:
        return len(self._thumbnails)

    def add(self, trial: Trial) -> None:
        if trial.picture is not None:
            self._thumbnails[trial.box] = trial.picture, [outcome.thumbnails for outcome in trial.outcomes]

    def scene(self) -> Image.Image:
        sheet = self._lay_out({box: picture for box, (picture, _) in self._thumbnails.items()}, np.nan)
        # A sliver of data can fall between the pixels that are shown.
        return paint_scene(sheet if np.isfinite(sheet).any() else np.zeros_like(sheet))

    def classes(self, model: int, condition: int | None = None) -> Image.Image:
        layer = 0 if condition is None else condition + 1
        return paint_classes(self._lay_out(self._layers(model, layer), 0), self._legends[model])

    def fragility(self, model: int) -> Image.Image:
        return paint_classes(self._lay_out(self._layers(model, -1), UNMEASURED), FRAGILITY_LEGEND)

    def locator(self, model: int) -> Image.Image:
        """The map with one pixel for each block, which shows its mean fragility."""
        tops, lefts = (sorted({box[edge] for box in self._blocks.boxes}) for edge in (0, 1))
        means = np.full((len(tops), len(lefts)), UNMEASURED, np.uint8)
        for box, fragility in self._layers(model, -1).items():
            if (measured := fragility[fragility != UNMEASURED]).size:
                means[tops.index(box.top), lefts.index(box.left)] = round(measured.mean())
        untested = MapClass(name="not tested", code=UNMEASURED, colour="#8a949e")
        return paint_classes(self._orientation.upright(means), [*FRAGILITY_LEGEND, untested])

    def _layers(self, model: int, layer: int) -> dict[Box, np.ndarray]:
        return {box: maps[model][layer] for box, (_, maps) in self._thumbnails.items()}

    def _lay_out(self, pieces: dict[Box, np.ndarray], fill: float) -> np.ndarray:
        step, first = self._blocks.step, next(iter(pieces.values()))
        if self._blocks.is_sample:
            pitch, across = (
                max(max(piece.shape[-2:]) for piece in pieces.values()) + GAP,
                math.ceil(math.sqrt(len(pieces))),
            )
            shape = (math.ceil(len(pieces) / across) * pitch, across * pitch)
            corners = {
                box: np.multiply(divmod(slot, across), pitch) for slot, box in enumerate(sorted(pieces))
            }
        else:
            shape = quicklook_box(self._blocks.extent, step).shape
            corners = {box: np.array(quicklook_box(box, step)[:2]) for box in pieces}
        sheet = np.full((*first.shape[:-2], *shape), fill, first.dtype)
        for box, piece in pieces.items():
            (top, left), (height, width) = corners[box], piece.shape[-2:]
            sheet[..., top : top + height, left : left + width] = piece
        return self._orientation.upright(sheet)
