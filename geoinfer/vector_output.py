"""Writing points and polygons."""

import shutil
import tempfile
import warnings
from pathlib import Path

import geopandas
from pyogrio.errors import DataLayerError, DataSourceError

from geoinfer.errors import OutputError


def write_vector(table: geopandas.GeoDataFrame, path: Path, layer: str, **options: str) -> None:
    """pyogrio parses paths as URIs, and one with `!` or `;` would name another file. So it gets ours."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        try:
            table.to_file(Path(folder, f"out{path.suffix.lower()}"), layer=layer, index=False, **options)
        except (DataSourceError, DataLayerError) as error:
            raise OutputError(f"Cannot write {path.name}: {error}") from error
        for file in Path(folder).iterdir():
            suffix = file.suffix.upper() if path.suffix.isupper() else file.suffix
            shutil.move(file, path if suffix.lower() == path.suffix.lower() else path.with_suffix(suffix))
