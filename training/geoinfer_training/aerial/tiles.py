"""Two dates cut into tiles on one grid, whatever their projections and pixel sizes."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.warp import Resampling, reproject
from rasterio.warp import transform as reproject_points

from geoinfer.grid import Box, Grid
from geoinfer.quality.chip_lists import CHIP_SUFFIXES
from geoinfer.scenes import ReadOptions, Scene, open_chips, open_scene
from geoinfer_training.aerial.pictures import BANDS, check_rgb
from geoinfer_training.errors import TrainingError

log = logging.getLogger(__name__)

# GDAL warps only between grids that have a projection. Any will do for two that share it.
_PLACEHOLDER_CRS = CRS.from_epsg(3857)


@dataclass(frozen=True)
class Placed:
    """A scene and where it lies."""

    scene: Scene
    grid: Grid

    def box_under(self, target: Grid) -> Box:
        """Its own pixels that `target` covers."""
        corners = [target.transform @ corner for corner in product((0, target.width), (0, target.height))]
        xs, ys = reproject_points(target.crs, self.grid.crs, *zip(*corners, strict=True))
        columns, rows = ~self.grid.transform @ (np.array(xs), np.array(ys))
        if not np.isfinite([columns, rows]).all():
            return Box(0, 0, 0, 0)
        edges = rows.min() + 0.01, columns.min() + 0.01, rows.max() + 0.99, columns.max() + 0.99
        return Box(*map(math.floor, edges)).overlap(self.grid.box)

    def read(self, target: Grid) -> np.ndarray:
        """3,H,W reflectance on `target`, with NaN where there is none."""
        values, box = np.full((len(BANDS), *target.shape), np.nan, np.float32), self.box_under(target)
        if not box.is_empty:
            pixels = self.scene.read(box, BANDS)
            reproject(
                np.where(pixels.valid, pixels.values, np.nan),
                values,
                src_transform=self.grid.cut(box).transform,
                src_crs=self.grid.crs,
                src_nodata=np.nan,
                dst_transform=target.transform,
                dst_crs=target.crs,
                resampling=Resampling.bilinear,
            )
        return values


@dataclass(frozen=True)
class Tile:
    name: str
    earlier: Placed
    later: Placed
    grid: Grid


def list_tiles(
    earlier: str, later: str, reading: ReadOptions, side: int, pixel_size: float | None
) -> list[Tile]:
    """From two folders of images that match by name, or from two rasters that overlap."""
    if Path(earlier).is_dir() != Path(later).is_dir():
        raise TrainingError(
            f"Only one of {earlier} and {later} is a folder. Give two folders or two rasters."
        )
    if Path(earlier).is_dir():
        scenes = [open_chips(paths, reading) for paths in _match_files(Path(earlier), Path(later))]
    else:
        scenes = [iter([open_scene(source, reading)]) for source in (earlier, later)]
    tiles = [tile for one, other in zip(*scenes, strict=True) for tile in _cut(one, other, side, pixel_size)]
    if not tiles:
        raise TrainingError(
            f"{earlier} and {later} share no square of {side} pixels. Check that they show the same place, "
            "or lower pairs.tile or pairs.pixel_size with --set."
        )
    return tiles


def _match_files(earlier: Path, later: Path) -> tuple[list[Path], list[Path]]:
    first, second = images_by_name(earlier), images_by_name(later)
    names, alone = sorted(first.keys() & second.keys()), sorted(first.keys() ^ second.keys())
    if not names:
        raise TrainingError(
            f"No image in {earlier} has a namesake in {later}. Give both dates of a place one file name."
        )
    if alone:
        log.warning("Left out %d image(s) that only one folder has, such as %s.", len(alone), alone[0])
    return [first[name] for name in names], [second[name] for name in names]


def images_by_name(folder: Path) -> dict[str, Path]:
    """By name without the suffix, as two dates may come in different formats."""
    images: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in CHIP_SUFFIXES and images.setdefault(path.stem, path) != path:
            raise TrainingError(f"{images[path.stem]} and {path} have the same name. Keep one of them.")
    return images


def _cut(first: Scene, second: Scene, side: int, pixel_size: float | None) -> Iterator[Tile]:
    check_rgb(first)
    check_rgb(second)
    earlier, later = _place(first, second)
    overlap = earlier.box_under(later.grid)
    if overlap.is_empty:
        log.warning("%s and %s do not overlap.", first.source, second.source)
        return
    down = across = 1.0
    if pixel_size and first.pixel_size:
        down, across = (max(1.0, round(pixel_size / size, 2)) for size in first.pixel_size)
    shared = earlier.grid.cut(overlap)
    grid = replace(shared, transform=shared.transform @ Affine.scale(across, down))
    rows, columns = int(shared.height / down) // side, int(shared.width / across) // side
    for top, left in product(range(0, rows * side, side), range(0, columns * side, side)):
        name = first.name if rows == columns == 1 else f"{first.name}@{top},{left}"
        yield Tile(name, earlier, later, grid.cut(Box(top, left, top + side, left + side)))


def _place(first: Scene, second: Scene) -> tuple[Placed, Placed]:
    """Unless both are georeferenced, they are taken to cover the same ground."""
    if first.grid.pixel_size and second.grid.pixel_size:
        return Placed(first, first.grid), Placed(second, second.grid)

    def stretched(scene: Scene) -> Placed:
        scale = Affine.scale(first.grid.width / scene.grid.width, -first.grid.height / scene.grid.height)
        return Placed(scene, Grid(*scene.grid.shape, Affine.translation(1, 1) @ scale, _PLACEHOLDER_CRS))

    return stretched(first), stretched(second)
