"""One scene, one model, one set of options: the plan of a map and the work of each tile."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from dask.system import cpu_count

from geoinfer.engine.area import Area, choose_area
from geoinfer.engine.decoding import Blend, decode
from geoinfer.engine.plan import flatten_tile, plan_tiles, scale_tile, share_out
from geoinfer.engine.predictor import Predictor, make_predictor
from geoinfer.engine.tile import ClassTile, quicklook_box, quicklook_pixels, quicklook_step
from geoinfer.engine.view import View
from geoinfer.errors import GeoinferError
from geoinfer.grid import Box, Grid
from geoinfer.models.model import Model
from geoinfer.runtimes.choice import open_runtime
from geoinfer.scenes import Scene

MAX_TILE_SIZE = 8192
MAX_TILES = 1_000_000


@dataclass(frozen=True)
class MapOptions:
    aoi: str | Path | None = None
    bounds: tuple[float, float, float, float] | None = None
    stride: int | None = None
    tile_size: int | None = None
    device: str = "auto"
    cloud_mask: bool = True
    confidence: bool = False


@dataclass(frozen=True)
class MapJob:
    scene: Scene
    model: Model
    options: MapOptions
    area: Area
    view: View
    predictor: Predictor
    device: str

    @classmethod
    def of(cls, scene: Scene, model: Model, options: MapOptions, device: str | None = None) -> MapJob:
        """`device` is what `options.device` comes to where the tiles will run; by default, here."""
        view, predictor = View.of(scene, model), make_predictor(model, options.stride)
        area = choose_area(scene, options.aoi, options.bounds)
        device = device or open_runtime(model, options.device).device
        return cls(scene, model, options, area, view, predictor, device)

    @property
    def grid(self) -> Grid:
        """The map's grid: the scene's, cut to the area."""
        return self.scene.grid.cut(self.area.box)

    @property
    def tile_shape(self) -> tuple[int, int]:
        size = self.options.tile_size
        step = min(self.view.rows.step, self.view.columns.step)
        if size is not None:
            largest = int(MAX_TILE_SIZE * min(1.0, step))  # coarse pixels multiply when they are resampled
            if not 1 <= size <= largest:
                raise GeoinferError(f"--tile-size must be between 1 and {largest}, not {size}.")
            return size, size
        shape = scale_tile(self.predictor.tile_shape, step, len(self.view.source_bands))
        # A graph model scores a block again for each tile that cuts it, which costs more than decoding again.
        graph = self.model.card.graph
        max_height = max(self.scene.max_tile_height, 3 * graph.settings.block if graph else 0)
        return flatten_tile(share_out(shape, self.area.box, cpu_count()), max_height)

    def tiles(self) -> list[Box]:
        """On the map's grid."""
        height, width = self.tile_shape
        if self.grid.height * self.grid.width > MAX_TILES * height * width:
            raise GeoinferError(
                f"{self.scene.source} would make more than {MAX_TILES:,} tiles. Use a larger --tile-size."
            )
        area, lead = self.area.box, 0 if self.options.tile_size else self._overhang
        tiles = plan_tiles(area, (height, width), self.scene.block_shape[1], lead)
        return [tile.shift(-area.top, -area.left) for tile in tiles]

    @property
    def _overhang(self) -> int:
        """How many of the scene's pixels are read beyond a tile's edge."""
        card = self.model.card
        reach = self.predictor.footprint(self.view, Box(0, 0, 1, 1)).bottom + self.predictor.cell_size
        # Tiles that cut across the model's own grid would be widened to it.
        return 0 if card.block else math.ceil((reach - reach % card.alignment) * self.view.rows.step)

    def classify_tile(self, box: Box) -> ClassTile:
        tile, view = box.shift(self.area.box.top, self.area.box.left), self.view
        step = quicklook_step(self.area.box.shape)
        classes = np.zeros(box.shape, np.uint8)
        confidence = np.zeros_like(classes) if self.options.confidence else None
        quicklook = np.full((3, *quicklook_box(box, step).shape), np.nan, np.float32)
        wanted = self.area.inside(tile)
        if not wanted.any():
            return ClassTile(box, classes, confidence, quicklook)

        rows, columns = (
            Blend.of(centres, self.predictor.cell_size, length)
            for centres, length in zip(view.centres(tile), view.box.shape, strict=True)
        )
        cells = Box(rows.start, columns.start, rows.stop, columns.stop)
        patch = view.read(self.predictor.footprint(view, cells), covering=tile)
        place, shown = tile.within(patch.source_box), quicklook_pixels(box, step)
        has_data = patch.source.valid[place] & wanted
        for plane, band in zip(quicklook, self.scene.true_colour, strict=True):
            values = patch.source.values[view.source_bands.index(band)]
            np.copyto(plane, values[place][shown], where=has_data[shown])

        wanted &= patch.source.clear[place]
        if wanted.any():
            logits = self.predictor.score(open_runtime(self.model, self.device), view, cells, patch)
            codes = np.array([entry.code for entry in self.model.card.classes], np.uint8)
            if not self.options.cloud_mask:
                logits, codes = logits[codes > 0], codes[codes > 0]
            found, per_cent = decode(logits, codes, rows, columns, self.options.confidence)
            np.multiply(view.orientation.stored(found), wanted, out=classes)
            if per_cent is not None:
                np.multiply(view.orientation.stored(per_cent), classes > 0, out=confidence)
        return ClassTile(box, classes, confidence, quicklook, bool(has_data.any()))
