"""The grid on which several maps are joined."""

import functools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.warp import transform as reproject_points

from geoinfer.engine.area import LON_LAT
from geoinfer.grid import Box, Grid

# Two zones out, UTM stretches lengths by 2 to 3%. Beyond that an equal-area projection is better.
MAX_DEGREES_APART = 12
SAME_SIZE = 0.95
POINTS_PER_EDGE = 21


def mosaic_grid(grids: Sequence[Grid]) -> Grid:
    """It holds all of `grids` at the finest of their resolutions, and continues the commonest of them."""
    pixels: Counter[CRS] = Counter()
    for grid in grids:
        pixels[grid.crs] += grid.height * grid.width
    [(crs, _)] = pixels.most_common(1)
    reference = min((grid for grid in grids if grid.crs == crs), key=_ground_size)
    finest = min(map(_ground_size, grids))
    longitudes, latitudes = np.array([_centre(grid) for grid in grids]).T
    if crs.is_geographic:
        suits_all = len(pixels) == 1 and np.ptp(longitudes) < 180
    else:
        apart = np.abs((longitudes - _centre(reference)[0] + 180) % 360 - 180).max()
        suits_all = len(pixels) == 1 or apart <= MAX_DEGREES_APART

    # Rounding removes the scale factors of the projections.
    if suits_all:
        shrink = float(f"{finest / _ground_size(reference):.2g}")
        anchor = Grid(1, 1, _north_up(reference) @ Affine.scale(shrink if shrink < SAME_SIZE else 1), crs)
    else:
        size = float(f"{finest:.2g}")
        anchor = Grid(1, 1, Affine.scale(size, -size), _equal_area(longitudes, latitudes))
    return anchor.cut(functools.reduce(Box.span, (covering_box(grid, anchor) for grid in grids)))


def covering_box(part: Grid, on: Grid) -> Box:
    """The pixels of `on`, inside it or not, that hold all of `part`."""
    to_pixels = ~on.transform
    columns, rows = np.array([to_pixels @ point for point in zip(*outline(part, on.crs), strict=True)]).T
    left, top, right, bottom = np.round([columns.min(), rows.min(), columns.max(), rows.max()], 4)
    return Box(math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right))


def outline(grid: Grid, crs: CRS | str) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of a closed ring round `grid`, with enough points to follow edges that bend in `crs`."""
    steps = np.arange(4 * POINTS_PER_EDGE + 1) / POINTS_PER_EDGE
    columns = np.interp(steps, range(5), [0, 0, grid.width, grid.width, 0])
    rows = np.interp(steps, range(5), [0, grid.height, grid.height, 0, 0])
    xs, ys = np.array([grid.transform @ point for point in zip(columns, rows, strict=True)]).T
    if grid.crs != crs:
        xs, ys = np.array(reproject_points(grid.crs, crs, xs, ys))
    return xs, ys


def _ground_size(grid: Grid) -> float:
    return math.sqrt(grid.pixel_area(grid.box) or 0)


def _centre(grid: Grid) -> tuple[float, float]:
    x, y = grid.transform @ (grid.width / 2, grid.height / 2)
    (longitude,), (latitude,) = reproject_points(grid.crs, LON_LAT, [x], [y])
    return longitude, latitude


def _north_up(grid: Grid) -> Affine:
    matrix = grid.transform
    if matrix.b == matrix.d == 0:
        return Affine(abs(matrix.a), 0, matrix.c, 0, -abs(matrix.e), matrix.f)
    size = math.sqrt(abs(matrix.determinant))
    return Affine(size, 0, matrix.c, 0, -size, matrix.f)


def _equal_area(longitudes: np.ndarray, latitudes: np.ndarray) -> CRS:
    """Lambert's azimuthal projection, centred on the maps even if they lie astride the antimeridian."""
    middle = np.angle(np.exp(1j * np.radians(longitudes)).sum(), deg=True)
    return CRS.from_dict(proj="laea", lon_0=round(middle), lat_0=round(latitudes.mean()), datum="WGS84")
