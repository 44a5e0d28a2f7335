"""A finished map as polygons."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rasterio.features import rasterize, shapes, sieve
from rasterio.warp import transform as reproject_points

from geoinfer.errors import OutputError
from geoinfer.grid import Grid
from geoinfer.maps.header import MapHeader
from geoinfer.maps.tally import SQUARE_METRES_PER_HECTARE
from geoinfer.raster_files import open_raster

if TYPE_CHECKING:
    from geopandas import GeoSeries

SUFFIXES = (".gpkg", ".geojson", ".fgb", ".shp")
DEFAULT_MIN_PIXELS = 25
# GDAL traces a map in one piece, which is what keeps polygons free of seams.
MAX_PIXELS = 2**30


def check_polygons_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise OutputError(f"Cannot write polygons to {path}. End its name in one of {', '.join(SUFFIXES)}.")


def check_polygons(path: Path, header: MapHeader, min_area: float | None) -> None:
    """Refuse, before any mapping, polygons that could not be written."""
    grid = header.grid
    check_polygons_name(path)
    if grid.height * grid.width > MAX_PIXELS:
        raise OutputError(
            f"{path}: polygons are limited to maps of {MAX_PIXELS:,} pixels. Use --aoi or --bounds."
        )
    if header.pixel_area(grid.box) is None and min_area:
        raise OutputError(
            f"{path}: the scene has no georeferencing, so it has no hectares. Leave out --min-area."
        )


def index_files(path: Path) -> list[Path]:
    """Spatial indexes that other programs add to a shapefile."""
    return (
        [path.with_suffix(end) for end in (".qix", ".sbn", ".sbx")] if path.suffix.lower() == ".shp" else []
    )


def write_polygons(path: Path, map_path: Path, header: MapHeader, min_area: float | None) -> None:
    """Patches under `min_area` hectares join their largest neighbour or, if they have none, are left out."""
    import geopandas

    from geoinfer.vector_output import write_vector

    grid = header.grid
    pixel_area = header.pixel_area(grid.box)
    min_pixels = DEFAULT_MIN_PIXELS
    if min_area is not None:
        # Rounding first keeps a projection's scale factor from asking for one pixel more.
        wanted = round(min_area * SQUARE_METRES_PER_HECTARE / (pixel_area or 1), 1)
        min_pixels = math.ceil(min(wanted, MAX_PIXELS + 1))
    with open_raster(map_path) as raster:
        codes, polygons = _patches(raster.read(1), min_pixels)
    names = {entry.code: entry.name for entry in header.legend}
    in_pixels = geopandas.GeoSeries(polygons)
    table = geopandas.GeoDataFrame(
        {"code": codes, "class": np.array([names.get(code, "") for code in codes], object)},
        geometry=_placed(in_pixels, grid),
    )
    if pixel_area is not None:
        is_stated = pixel_area != grid.pixel_area(grid.box)
        areas = in_pixels.area * (pixel_area if is_stated else _pixel_areas(in_pixels.centroid, grid))
        table["area_ha"] = areas / SQUARE_METRES_PER_HECTARE
    # The standard's form: longitude and latitude, cut at the antimeridian.
    is_standard = path.suffix.lower() == ".geojson" and grid.pixel_size
    write_vector(
        table, path, path.stem, **({"RFC7946": "YES", "COORDINATE_PRECISION": "9"} if is_standard else {})
    )


def _patches(classes: np.ndarray, min_pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """The code and outline, in pixels, of each patch once the small ones are gone."""
    import shapely

    codes, polygons = _trace(classes, min_pixels)
    # GDAL's sieve leaves small patches alone where each one's largest neighbour is small too.
    small = shapely.area(polygons) < min_pixels
    clusters = shapely.get_parts(shapely.union_all(polygons[small]))
    if small.any() and len(clusters) < small.sum():
        members, cluster = shapely.STRtree(clusters).query(
            shapely.point_on_surface(polygons[small]), "within"
        )
        cover = np.zeros((len(clusters), codes.max() + 1), np.float32)
        np.add.at(cover, (cluster, codes[small][members]), shapely.area(polygons[small][members]))
        rasterize(zip(clusters, cover.argmax(axis=1).tolist(), strict=True), out=classes)
        codes, polygons = _trace(classes, min_pixels)
    kept = shapely.area(polygons) >= min_pixels
    return codes[kept], polygons[kept]


def _trace(classes: np.ndarray, min_pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """Sieves `classes` in place."""
    import shapely

    if 1 < min_pixels < classes.size:
        classes[:] = sieve(classes, min_pixels, mask=classes > 0)
    codes, polygons = [], []
    for outline, code in shapes(classes, mask=classes > 0):
        # Given lists, shapely would convert them point by point, which takes longer than the tracing.
        shell, *holes = map(np.array, outline["coordinates"])
        codes.append(code)
        polygons.append(shapely.Polygon(shell, holes))
    return np.array(codes, np.int32), np.array(polygons, object)


def _placed(in_pixels: GeoSeries, grid: Grid) -> GeoSeries:
    placed = in_pixels.transform(lambda points: np.column_stack(grid.transform @ tuple(points.T)))
    return placed.set_crs(grid.crs)


def _pixel_areas(places: GeoSeries, grid: Grid) -> np.ndarray:
    """Square metres of a pixel at each place. They change evenly, so a centroid stands for its polygon."""
    x, y = grid.transform @ (grid.width / 2, grid.height / 2)
    (longitude,), (latitude,) = reproject_points(grid.crs, "EPSG:4326", [x], [y])
    pixels = places.buffer(0.5, cap_style="square")
    equal_area = f"+proj=laea +lat_0={latitude} +lon_0={longitude} +datum=WGS84"
    return _placed(pixels, grid).to_crs(equal_area).area.to_numpy()
