"""The part of a scene to map."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.warp import transform_bounds

from geoinfer.errors import OutsideArea, SceneError
from geoinfer.grid import Box, Grid
from geoinfer.scenes import Scene

if TYPE_CHECKING:
    from shapely import Geometry

LON_LAT = "EPSG:4326"
# An edge that is straight in one CRS bends in another, so it is cut up before it is reprojected.
EDGE_PIECES = 200


@dataclass(frozen=True)
class Area:
    """A box of the scene and, unless it is the whole scene, an outline in (column, row) coordinates."""

    box: Box
    outline: Geometry | None = None

    def inside(self, tile: Box) -> np.ndarray:
        """Which pixels of `tile` have their centre in the area."""
        if self.outline is None:
            return np.ones(tile.shape, bool)

        import shapely
        from rasterio.features import geometry_mask

        top, left, bottom, right = tile.grow(1)
        part = shapely.clip_by_rect(self.outline, left, top, right, bottom)
        if part.is_empty:
            return np.zeros(tile.shape, bool)
        return geometry_mask([part], tile.shape, Affine.translation(tile.left, tile.top), invert=True)


def choose_area(scene: Scene, aoi: str | Path | None, bounds: Sequence[float] | None) -> Area:
    """The whole scene, or what it has in common with `aoi` and `bounds`."""
    if aoi is None and bounds is None:
        return Area(scene.grid.box)

    import shapely

    outlines = [shapely.box(0, 0, scene.grid.width, scene.grid.height)]
    if aoi is not None:
        outlines.append(_aoi_outline(scene, Path(aoi)))
    if bounds is not None:
        outlines.append(_bounds_outline(scene, bounds))
    outline = shapely.intersection_all(outlines)
    if outline.area:
        left, top, right, bottom = (round(edge, 6) for edge in outline.bounds)
        return Area(Box(math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right)), outline)
    extent = _extent(scene.grid)
    if scene.grid.pixel_size is not None:
        extent = transform_bounds(scene.grid.crs, LON_LAT, *extent)
    raise OutsideArea(
        f"{aoi or '--bounds'} lies outside {scene.source}, which covers "
        f"{' '.join(f'{edge:.4f}' for edge in extent)} (west south east north). Give an area within that."
    )


def _aoi_outline(scene: Scene, path: Path) -> Geometry:
    import shapely

    from geoinfer.vectors import read_vector

    features = read_vector(path)
    if features.crs is None and scene.grid.crs is not None:
        raise SceneError(f"{path} has no coordinate system. Save it with one (a shapefile needs its .prj).")
    crs = None if features.crs is None else CRS.from_user_input(features.crs)
    if crs is not None and crs != scene.grid.crs:
        if scene.grid.pixel_size is None:
            raise SceneError(f"{scene.source} has no place on Earth, so {path} cannot be placed on it.")
        if not (crs.is_projected or crs.is_geographic):
            raise SceneError(f"{path} has only local coordinates. Save it in the scene's coordinate system.")
    parts = features.geometry.make_valid().explode().explode()
    polygons = parts[parts.geom_type == "Polygon"]
    if polygons.empty:
        raise SceneError(f"{path} holds no polygons. An area of interest needs at least one.")
    return _in_pixels(shapely.union_all(polygons.values), crs, scene.grid)


def _bounds_outline(scene: Scene, bounds: Sequence[float]) -> Geometry:
    """Bounds are longitudes and latitudes or the scene's coordinates, whichever meet the scene."""
    import shapely

    grid, (west, south, east, north) = scene.grid, bounds
    could_be_degrees = (
        grid.pixel_size is not None and max(abs(west), abs(east)) <= 360 and max(abs(south), abs(north)) <= 90
    )
    if could_be_degrees and west > 90 and east < -90:
        east += 360  # as GeoJSON and STAC write a box across the antimeridian
    if not (west < east and south < north):
        raise SceneError("--bounds must be west, south, east, north, with west < east and south < north.")
    rectangle, whole = shapely.box(west, south, east, north), shapely.box(0, 0, grid.width, grid.height)
    outline = _in_pixels(rectangle, grid.crs, grid)
    if not (could_be_degrees and grid.crs is not None and grid.crs.is_projected):
        return outline
    from_degrees = _in_pixels(rectangle, CRS.from_user_input(LON_LAT), grid)
    if outline.intersects(whole) and from_degrees.intersects(whole):
        raise SceneError(
            f"--bounds meets {scene.source} both as degrees and as the scene's own coordinates. "
            "Give the area as a file with --aoi."
        )
    return outline if outline.intersects(whole) else from_degrees


def _in_pixels(geometry: Geometry, crs: CRS | None, grid: Grid) -> Geometry:
    import shapely

    if crs is not None and crs.is_geographic:
        # The same longitude is written 181 or -179.
        geometry = shapely.union_all([shapely.affinity.translate(geometry, turn) for turn in (-360, 0, 360)])
    if crs is not None and grid.crs is not None and grid.crs != crs:
        geometry = _reproject_near(geometry, crs, grid.crs, _extent(grid.cut(grid.box.grow(16))))
    return shapely.make_valid(shapely.affinity.affine_transform(geometry, (~grid.transform).to_shapely()))


def _reproject_near(geometry: Geometry, source: CRS, target: CRS, extent: Sequence[float]) -> Geometry:
    """Only the part near `extent`: the rest may have no place in the target's projection."""
    import shapely
    from pyproj import Transformer

    west, south, east, north = transform_bounds(target, source, *extent)
    east += 360 if east < west else 0
    near = shapely.affinity.scale(shapely.box(west, south, east, north), 1.02, 1.02)
    transformer = Transformer.from_crs(source, target, always_xy=True)

    def project(points: np.ndarray) -> np.ndarray:
        xs, ys = transformer.transform(*points.T)
        if target.is_geographic:
            xs += 360 * np.round(((extent[0] + extent[2]) / 2 - xs) / 360)
        return np.column_stack([xs, ys])

    pieces = shapely.get_parts(geometry.intersection(near).segmentize((north - south) / EDGE_PIECES))
    return shapely.union_all(shapely.make_valid(shapely.transform(pieces, project)))


def _extent(grid: Grid) -> tuple[float, float, float, float]:
    corners = [(0, 0), (grid.width, 0), (0, grid.height), (grid.width, grid.height)]
    xs, ys = zip(*(grid.transform @ corner for corner in corners), strict=True)
    return min(xs), min(ys), max(xs), max(ys)
