"""Reading users' points and polygons."""

from pathlib import Path

import geopandas
from pyogrio.errors import DataLayerError, DataSourceError

from geoinfer.errors import GeoinferError

# GDAL's options for taking the points of a CSV file from its columns.
_CSV_POINTS = {
    "X_POSSIBLE_NAMES": "lon,long,lng,longitude",
    "Y_POSSIBLE_NAMES": "lat,latitude",
    "KEEP_GEOM_COLUMNS": "NO",
}


def read_vector(path: Path) -> geopandas.GeoDataFrame:
    """The features of a local vector file that has one layer of them."""
    if not path.exists():
        raise GeoinferError(f"{path} does not exist. Check the path.")
    try:
        if path.suffix.lower() == ".csv":
            return _read_points(path)
        layers = geopandas.list_layers(path).dropna(subset="geometry_type")["name"].tolist()
        if len(layers) != 1:
            raise GeoinferError(
                f"{path} has {len(layers)} layers with geometry ({', '.join(layers)}). "
                "Save the one you mean as a file of its own."
            )
        features = geopandas.read_file(path, layer=layers[0], on_invalid="fix")
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        raise GeoinferError(
            f"Cannot read {path} as vector data ({error}). Use GeoPackage, GeoJSON, a shapefile or the like."
        ) from error
    return features[~(features.geometry.isna() | features.geometry.is_empty)]


def _read_points(path: Path) -> geopandas.GeoDataFrame:
    points = geopandas.read_file(path, encoding="utf-8", **_CSV_POINTS)
    if not isinstance(points, geopandas.GeoDataFrame) or points.geometry.isna().any():
        raise GeoinferError(
            f"{path} does not give a point on every row. It needs the columns longitude and latitude, in degrees."
        )
    return points.set_crs("EPSG:4326", allow_override=True)
