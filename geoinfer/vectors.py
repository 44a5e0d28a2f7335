"""Reading users' points and polygons."""

from pathlib import Path

import geopandas
from pyogrio.errors import DataLayerError, DataSourceError

from geoinfer.errors import GeoinferError
from geoinfer.point_tables import read_point_table
from geoinfer.tables import TABLE_SUFFIXES


def read_vector(path: Path) -> geopandas.GeoDataFrame:
    """The features of a local vector file that has one layer of them."""
    if not path.exists():
        raise GeoinferError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_point_table(path)
    try:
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
