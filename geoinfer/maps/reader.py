"""Opening a finished map: its grid, legend and tags, and its pixels piece by piece."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from pydantic import TypeAdapter, ValidationError
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError

from geoinfer.engine.plan import plan_tiles
from geoinfer.errors import GeoinferError
from geoinfer.grid import Box, Grid
from geoinfer.maps.cog import BLOCK, GDAL_CACHE_BYTES
from geoinfer.maps.header import MAP_VERSION, MapHeader, MapPaths
from geoinfer.models.card import MapClass, default_colour
from geoinfer.raster_files import open_raster


class MapError(GeoinferError):
    """A file cannot be read as a class map."""


@dataclass(frozen=True)
class StoredMap:
    """It holds no open file, so it can be pickled, and read from any thread."""

    path: Path
    header: MapHeader

    def tiles(self) -> list[Box]:
        return plan_tiles(self.header.grid.box, (BLOCK, BLOCK))

    @contextmanager
    def reader(self, confidence: bool = False) -> Iterator[Callable[[Box], np.ndarray]]:
        """Yield `read(box)`, which gives uint8 class codes, or per cents, with 0 for nodata."""
        path = MapPaths(self.path).confidence if confidence else self.path
        with _reading(path):
            raster = open_raster(path, driver="GTiff")

        def read(box: Box) -> np.ndarray:
            with _reading(path):
                pixels = raster.read(1, window=box.window)
            if raster.nodata:
                pixels[pixels == raster.nodata] = 0
            return pixels

        with rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES), raster:
            yield read


def open_map(path: str | Path) -> StoredMap:
    path = Path(path)
    if not path.is_file():
        raise MapError(f"There is no map {path}. Give a file that `geoinfer classify` wrote.")
    with _reading(path), open_raster(path, driver="GTiff") as raster:
        tags = raster.tags()
        if raster.dtypes != ("uint8",) or "CLASS_NAMES" not in tags:
            raise MapError(
                f"{path} is not a class map, which has one uint8 band and a tag CLASS_NAMES such as "
                '{"1": "Forest", "2": "Water"}. Give a file that `geoinfer classify` wrote.'
            )
        grid = Grid(raster.height, raster.width, raster.transform, raster.crs)
        colours = raster.colormap(1) if raster.colorinterp[0] == ColorInterp.palette else {}
    try:
        version = TypeAdapter(int).validate_python(tags.pop("GEOINFER_MAP_VERSION", MAP_VERSION))
        if version > MAP_VERSION:
            raise MapError(
                f"{path} is a map of version {version}; this geoinfer reads up to {MAP_VERSION}. "
                "Upgrade geoinfer."
            )
        names = TypeAdapter(dict[int, str]).validate_json(tags.pop("CLASS_NAMES"))
        legend = tuple(
            MapClass(
                name=name,
                code=code,
                colour="#" + bytes(colours[code][:3]).hex() if code in colours else default_colour(code),
            )
            for code, name in names.items()
            if code
        )
    except ValidationError as error:
        raise MapError(
            f"{path} has damaged tags ({error.errors()[0]['msg']}). CLASS_NAMES must be a JSON object "
            "from codes between 1 and 255 to names."
        ) from error
    provenance = {key: tags[key] for key in tags.keys() - {"GEOINFER_VERSION", "AREA_OR_POINT"}}
    return StoredMap(path, MapHeader(grid, legend, provenance, MapPaths(path).confidence.is_file()))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        raise MapError(
            f"Cannot read {path} as a GeoTIFF map ({error.__cause__ or error}). "
            "Copy it again, or make it again."
        ) from error
