"""A finished map as polygons."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import rasterio
from rasterio.features import shapes, sieve
from rasterio.warp import transform as reproject_points

from geoinfer.errors import OutputError
from geoinfer.maps.header import MapHeader
from geoinfer.maps.tally import SQUARE_METRES_PER_HECTARE

if TYPE_CHECKING:
    from geopandas import GeoSeries

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".fgb": "FlatGeobuf", ".shp": "ESRI Shapefile"}
DEFAULT_MIN_PIXELS = 25
# GDAL traces a map in one piece, which is what keeps polygons free of seams.
MAX_PIXELS = 2**30


def check_polygons(path: Path, header: MapHeader, min_area: float | None) -> None:
    """Refuse, before any mapping, polygons that could not be written."""
    grid = header.grid
    if path.suffix.lower() not in DRIVERS:
        raise OutputError(f"Cannot write polygons to {path}. End its name in one of {', '.join(DRIVERS)}.")
    if grid.height * grid.width > MAX_PIXELS:
        raise OutputError(
            f"{path}: polygons are limited to maps of {MAX_PIXELS:,} pixels. Use --aoi or --bounds."
        )
    if grid.pixel_size is None and min_area:
        raise OutputError(
            f"{path}: the scene has no georeferencing, so it has no hectares. Leave out --min-area."
        )


def write_polygons(path: Path, map_path: Path, header: MapHeader, min_area: float | None) -> None:
    """Patches under `min_area` hectares join their largest neighbour or, if they have none, are left out."""
    import geopandas
    import shapely
    from pyogrio.errors import DataLayerError, DataSourceError

    grid = header.grid
    pixel_area = grid.pixel_area(grid.box)
    min_pixels = DEFAULT_MIN_PIXELS
    if min_area is not None:
        # Rounding first keeps a projection's scale factor from asking for one pixel more.
        min_pixels = int(np.ceil(round(min_area * SQUARE_METRES_PER_HECTARE / (pixel_area or 1), 1)))
    with rasterio.open(map_path) as raster:
        classes = raster.read(1)
    if 1 < min_pixels < classes.size:
        classes = sieve(classes, min_pixels, mask=classes > 0)

    codes, polygons = [], []
    for rings, code in shapes(classes, mask=classes > 0, transform=grid.transform):
        codes.append(int(code))
        polygons.append(shapely.geometry.shape(rings))
    names = {entry.code: entry.name for entry in header.legend}
    table = geopandas.GeoDataFrame(
        {
            "code": np.array(codes, np.int32),
            "class": np.array([names.get(code, "") for code in codes], object),
        },
        geometry=polygons,
        crs=grid.crs,
    )
    table = table[shapely.area(table.geometry.values) / abs(grid.transform.determinant) > min_pixels - 0.5]
    if pixel_area is not None:
        table["area_ha"] = _true_areas(table.geometry, header) / SQUARE_METRES_PER_HECTARE
        if path.suffix.lower() == ".geojson":
            table = table.to_crs("EPSG:4326")  # the format allows no other
    try:
        table.to_file(path, driver=DRIVERS[path.suffix.lower()], index=False)
    except (DataSourceError, DataLayerError) as error:
        raise OutputError(f"Cannot write {path.name}: {error}") from error


def _true_areas(polygons: GeoSeries, header: MapHeader) -> np.ndarray:
    """Square metres, measured in an equal-area projection centred on the map."""
    grid = header.grid
    x, y = grid.transform @ (grid.width / 2, grid.height / 2)
    (longitude,), (latitude,) = reproject_points(grid.crs, "EPSG:4326", [x], [y])
    # Long straight edges bend in another projection.
    dense = polygons.segmentize(100 * abs(grid.transform.determinant) ** 0.5)
    return dense.to_crs(f"+proj=laea +lat_0={latitude} +lon_0={longitude} +datum=WGS84").area.to_numpy()
