"""Reading users' points and polygons."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from geoinfer.errors import GeoinferError
from geoinfer.paths import expand_home
from geoinfer.point_tables import read_point_table
from geoinfer.tables import TABLE_SUFFIXES


def read_vector(path: Path) -> geopandas.GeoDataFrame:
    """The features of a local vector file that has one layer of them."""
    path = expand_home(path)
    try:
        if not path.exists():
            raise GeoinferError(f"{path} does not exist. Check the path.")
        return read_point_table(path) if path.suffix.lower() in TABLE_SUFFIXES else _read_features(path)
    except OSError as error:
        raise GeoinferError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error


def _read_features(path: Path) -> geopandas.GeoDataFrame:
    try:
        with _plain_name(path.absolute()) as plain:
            layers = geopandas.list_layers(plain).dropna(subset="geometry_type")["name"].tolist()
            if len(layers) != 1:
                raise GeoinferError(
                    f"{path} has {len(layers)} layers with geometry ({', '.join(layers)}). "
                    "Save the one you mean as a file of its own."
                )
            features = geopandas.read_file(plain, layer=layers[0], on_invalid="fix")
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        raise GeoinferError(
            f"Cannot read {path} as vector data ({error}). Use GeoPackage, GeoJSON, a shapefile or the like."
        ) from error
    return features[~(features.geometry.isna() | features.geometry.is_empty)]


@contextmanager
def _plain_name(path: Path) -> Iterator[Path]:
    """pyogrio parses a path as a URI, in which `!` and `;` lead to another file. Links get round that."""
    if vsi_path(str(path)) in (str(path), f"/vsizip/{path}"):
        yield path
        return
    with TemporaryDirectory() as folder:
        # A shapefile's other parts must come along.
        for part in path.parent.iterdir():
            if part.stem == path.stem:
                Path(folder, f"features{part.suffix}").symlink_to(part)
        yield Path(folder, f"features{path.suffix}")
