"""Pixel grids and rectangles on them: arithmetic only, no I/O."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.windows import Window

# Tiles go row by row through panels this wide, so that the blocks a row shares with the next one
# are still in memory however wide the scene is. One panel holds a Sentinel-2 tile.
PANEL_WIDTH = 11_264


class Box(NamedTuple):
    """Rows top..bottom and columns left..right, ends excluded. It may reach outside its grid."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return max(0, self.bottom - self.top), max(0, self.right - self.left)

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @property
    def window(self) -> Window:
        height, width = self.shape
        return Window(self.left, self.top, width, height)

    def grow(self, margin: int) -> Box:
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def shift(self, rows: int, columns: int) -> Box:
        return Box(self.top + rows, self.left + columns, self.bottom + rows, self.right + columns)

    def overlap(self, other: Box) -> Box:
        return Box(
            max(self.top, other.top),
            max(self.left, other.left),
            min(self.bottom, other.bottom),
            min(self.right, other.right),
        )

    def span(self, other: Box) -> Box:
        """The smallest box that holds both."""
        return Box(
            min(self.top, other.top),
            min(self.left, other.left),
            max(self.bottom, other.bottom),
            max(self.right, other.right),
        )

    def within(self, outer: Box) -> tuple[slice, slice]:
        """Where this box lies in an array that covers `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )


@dataclass(frozen=True)
class Grid:
    """Where a raster's pixels lie. Without georeferencing: no CRS and the identity transform."""

    height: int
    width: int
    transform: Affine
    crs: CRS | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def box(self) -> Box:
        return Box(0, 0, self.height, self.width)

    def cut(self, box: Box) -> Grid:
        return Grid(*box.shape, self.transform @ Affine.translation(box.left, box.top), self.crs)

    @cached_property
    def pixel_size(self) -> tuple[float, float] | None:
        """Height and width of the central pixel in metres on the ground, if the grid is on Earth."""
        steps = self._ground_steps(self.height / 2, self.width / 2)
        return None if steps is None else (abs(steps[0]), abs(steps[1]))

    def pixel_area(self, box: Box) -> float | None:
        """Square metres of ground under the central pixel of `box`."""
        steps = self._ground_steps((box.top + box.bottom) / 2, (box.left + box.right) / 2)
        return None if steps is None else abs((steps[0].conjugate() * steps[1]).imag)

    def _ground_steps(self, row: float, column: float) -> tuple[complex, complex] | None:
        """One step down and one step right, as north + i east in metres on the WGS 84 ellipsoid."""
        from rasterio.warp import transform as reproject_points

        if self.crs is None or not (self.crs.is_projected or self.crs.is_geographic):
            return None
        corners = [(column, row), (column, row + 1), (column + 1, row)]
        xs, ys = zip(*(self.transform @ corner for corner in corners), strict=True)
        try:
            longitudes, latitudes = reproject_points(self.crs, "EPSG:4326", xs, ys)
        except CPLE_BaseError:
            return None  # another planet, or coordinates that the projection does not reach
        # Only the first corner must be on Earth: the last row of a global grid ends past the pole.
        if not (abs(latitudes[0]) <= 90 and math.isfinite(sum(longitudes) + sum(latitudes))):
            return None
        latitude = math.radians(latitudes[0])
        bend = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        north = _EQUATOR_RADIUS * (1 - _ECCENTRICITY_SQUARED) / bend**1.5
        east = _EQUATOR_RADIUS / math.sqrt(bend) * math.cos(latitude)
        down, right = (
            complex(
                north * math.radians(latitudes[index] - latitudes[0]),
                east * math.radians(math.remainder(longitudes[index] - longitudes[0], 360)),
            )
            for index in (1, 2)
        )
        return down, right


_EQUATOR_RADIUS = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.69437999014e-3
