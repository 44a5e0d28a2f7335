"""Opening rasters that are not scenes: maps, labels and copies. They need no georeferencing."""

import warnings
from pathlib import Path
from typing import Any

from rasterio.env import ensure_env
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader, DatasetWriter

# Through `rasterio.open` the warning is rasterio's own, and a filter would hide it for the caller's files
# too. Unlike catch_warnings, a filter is safe in threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=r"geoinfer\.raster_files")


@ensure_env
def open_raster(path: Path, driver: str | None = None) -> DatasetReader:
    return DatasetReader(path, driver=driver)


@ensure_env
def create_geotiff(path: Path, **profile: Any) -> DatasetWriter:
    return DatasetWriter(path, "w", driver="GTiff", **profile)
