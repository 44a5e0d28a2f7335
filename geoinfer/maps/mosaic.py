"""Many maps as one. Each pixel takes the most confident observation; cloud and nodata have none."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.warp import Resampling, reproject

from geoinfer.engine.execution import box_tasks
from geoinfer.engine.plan import plan_tiles
from geoinfer.engine.tile import ClassTile
from geoinfer.errors import OutputError
from geoinfer.grid import Box, Grid
from geoinfer.maps.fingerprint import digest, file_stamp
from geoinfer.maps.header import MapHeader, MapPaths
from geoinfer.maps.mosaic_grid import covering_box, mosaic_grid
from geoinfer.maps.reader import StoredMap, open_map
from geoinfer.maps.writer import MapSource
from geoinfer.scenes.limits import MAX_PIXELS
from geoinfer.version import __version__

TILE = 2048
# Overviews are built over the gaps too, so a mosaic that is nearly all gap costs far more than its maps.
MAX_SPARSE_PIXELS, MIN_COVERAGE = 2**31, 0.01


@dataclass(frozen=True)
class Mosaic:
    grid: Grid
    # By the top and left of each tile that any map reaches. Of equally confident maps, the first wins.
    maps_under: dict[tuple[int, int], list[StoredMap]]

    def join_tile(self, box: Box) -> ClassTile:
        best = np.zeros((2, *box.shape), np.uint8)
        for stored in self.maps_under[box.top, box.left]:
            observed = _observe(stored, self.grid.cut(box))
            np.copyto(best, observed, where=observed[1] > best[1])
        return ClassTile(box, best[0], best[1], has_data=True)


def mosaic_source(paths: Sequence[Path], target: Path) -> MapSource:
    """The mosaic of maps that have their confidence beside them. `target` is for messages."""
    maps = [open_map(path) for path in sorted(paths)]
    _check_alike(maps, target)
    grid = mosaic_grid([stored.header.grid for stored in maps])
    _check_size(maps, grid, target)

    maps_under = defaultdict(list)
    for stored in maps:
        for part in plan_tiles(covering_box(stored.header.grid, grid).overlap(grid.box), (TILE, TILE)):
            maps_under[part.top - part.top % TILE, part.left - part.left % TILE].append(stored)
    boxes = [Box(top, left, top + TILE, left + TILE).overlap(grid.box) for top, left in sorted(maps_under)]

    provenance = {"MOSAIC_OF": json.dumps([stored.path.name for stored in maps])}
    for tag in ("MODEL_NAME", "MODEL_SHA256"):
        provenance[tag] = " ".join(sorted({stored.header.provenance[tag] for stored in maps}))
    inputs = [file for stored in maps for file in (stored.path, MapPaths(stored.path).confidence)]
    return MapSource(
        MapHeader(grid, maps[0].header.legend, provenance, has_confidence=True),
        boxes,
        partial(box_tasks, Mosaic.join_tile, Mosaic(grid, dict(maps_under))),
        digest(__version__, [file_stamp(file) for file in inputs]),
        str(target),
        inputs,
    )


def _observe(stored: StoredMap, tile: Grid) -> np.ndarray:
    """The class and the confidence that one map has at the centre of each pixel of `tile`."""
    grid, observed = stored.header.grid, np.zeros((2, *tile.shape), np.uint8)
    under = covering_box(tile, grid)
    shift = Affine.translation(under.left, under.top)
    is_aligned = grid.crs == tile.crs and (~grid.transform @ tile.transform).almost_equals(shift, 1e-6)
    box = (under if is_aligned else under.grow(1)).overlap(grid.box)
    if box.is_empty:
        return observed
    with stored.reader() as classes, stored.reader(confidence=True) as confidence:
        layers = np.stack([classes(box), confidence(box)])
    if is_aligned:
        observed[:, *box.within(under)] = layers
    else:
        source = {"src_transform": grid.cut(box).transform, "src_crs": grid.crs}
        target = {"dst_transform": tile.transform, "dst_crs": tile.crs}
        reproject(layers, observed, resampling=Resampling.nearest, **source, **target)
    return observed


def _check_alike(maps: Sequence[StoredMap], target: Path) -> None:
    for stored in maps:
        if stored.header.grid.pixel_size is None:
            raise OutputError(
                f"Cannot make {target}: {stored.path} has no georeferencing. Leave its scene out."
            )
        if stored.header.legend != maps[0].header.legend:
            raise OutputError(
                f"Cannot make {target}: {maps[0].path} and {stored.path} have different classes. "
                "Map all the scenes with one --model, or make a mosaic for each sensor."
            )


def _check_size(maps: Sequence[StoredMap], grid: Grid, target: Path) -> None:
    pixels = grid.height * grid.width
    size = f"Cannot make {target}: it would have {grid.width:,} x {grid.height:,} pixels"
    if pixels > MAX_PIXELS:
        raise OutputError(f"{size}, and the limit is {MAX_PIXELS:,}. Make a mosaic for each region.")
    covered = sum(np.prod(covering_box(stored.header.grid, grid).shape) for stored in maps)
    if pixels > MAX_SPARSE_PIXELS and covered < MIN_COVERAGE * pixels:
        raise OutputError(
            f"{size}, nearly all empty, because the scenes lie far apart. Make a mosaic for each region."
        )
