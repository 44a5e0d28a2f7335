"""The size of a pixel on the ground, also where the grid is not placed on Earth."""

import logging
import math

from geoinfer.errors import SceneError
from geoinfer.grid import Grid
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.reading import Decision

log = logging.getLogger(__name__)

_MAX_DEGREES = 0.01  # about a kilometre, far coarser than any imagery that is mapped
_MAX_PIXEL_COORDINATE = 100_000  # eastings in UTM start above this


def find_pixel_size(delivery: Delivery, options: ReadOptions) -> tuple[float, float] | None:
    """Height and width in metres, or None if the scene has no georeferencing at all."""
    grid = delivery.grid
    if options.pixel_size is not None:
        return options.pixel_size, options.pixel_size
    if grid.pixel_size is not None or _counts_pixels(grid):
        return grid.pixel_size
    down, across = _steps(grid)
    if unit := _linear_unit(grid):
        return down * unit[1], across * unit[1]
    if min(down, across) <= _MAX_DEGREES or (grid.crs is not None and grid.crs.is_geographic):
        raise SceneError(
            f"{delivery.source} has pixels of {across:g} x {down:g} units, and no coordinate system that "
            "says how much ground that is. Give --pixel-size in metres, or assign the right one."
        )
    return down, across


def describe_pixel_size(delivery: Delivery, options: ReadOptions) -> list[Decision]:
    """Nothing needs saying of a size that the user gives, or that is measured on Earth."""
    size = find_pixel_size(delivery, options)
    if size is None or options.pixel_size or delivery.grid.pixel_size:
        return []
    value = f"{size[1]:g} x {size[0]:g} m"
    if unit := _linear_unit(delivery.grid):
        return [Decision("pixel size", value, f"the unit of the coordinate system is the {unit[0]}")]
    reason = "no unit is stated, and the steps are too large for degrees, so they are taken as metres"
    log.warning(
        "%s has pixels of %s: %s. If that is wrong, give --pixel-size.", delivery.source, value, reason
    )
    return [Decision("pixel size", value, reason)]


def _steps(grid: Grid) -> tuple[float, float]:
    across, down, _ = grid.transform.column_vectors
    return math.hypot(*down), math.hypot(*across)


def _counts_pixels(grid: Grid) -> bool:
    """Many programs place a plain picture at the origin, with steps of 1."""
    origin = grid.transform.c, grid.transform.f
    return _steps(grid) == (1, 1) and max(map(abs, origin)) < _MAX_PIXEL_COORDINATE


def _linear_unit(grid: Grid) -> tuple[str, float] | None:
    """Its name, and its length in metres."""
    if grid.crs is None or grid.crs.is_geographic:
        return None
    name, metres = grid.crs.units_factor
    return None if name.lower() == "unknown" else (name, metres)
