"""What `geoinfer sample` does: from a map to a file of points that wait for their true class."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoinfer.errors import OutputError
from geoinfer.maps.reader import open_map
from geoinfer.outputs import check_target, staged
from geoinfer.quality.accuracy.census import Census
from geoinfer.quality.accuracy.sampling import DEFAULT_COUNT, allocate, draw_pixels
from geoinfer.quality.accuracy.stamp import STAMP_FIELD, write_stamp
from geoinfer.tables import as_text_cell

if TYPE_CHECKING:
    import geopandas

SUFFIXES = (".gpkg", ".geojson", ".shp", ".csv")
REFERENCE_FIELD = "reference"
MAP_CLASS_FIELD = "map_class"


def sample(
    map_path: str | Path,
    output: str | Path,
    count: int = DEFAULT_COUNT,
    *,
    min_per_class: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a stratified random sample of a map. Fill in its field `reference`, then call `assess`."""
    import geopandas

    stored, path = open_map(map_path), Path(output)
    grid, suffix = stored.header.grid, path.suffix.lower()
    if suffix not in SUFFIXES:
        raise OutputError(f"Cannot write points to {path}: end its name in one of {', '.join(SUFFIXES)}.")
    if suffix == ".geojson" and grid.pixel_size is None:
        raise OutputError(
            f"GeoJSON holds degrees, and {stored.path} has no georeferencing. Write .gpkg or .csv."
        )
    check_target(path, overwrite)
    census = Census.of(stored)
    allocation = allocate([stratum.pixels for stratum in census.strata], count, min_per_class)
    rows, columns, strata = draw_pixels(stored, census, allocation, seed).T
    name_of = {entry.code: entry.name for entry in stored.header.legend}
    names = [name_of[stratum.code] for stratum in census.strata]
    points = geopandas.GeoDataFrame(
        {
            "id": np.arange(1, len(rows) + 1),
            REFERENCE_FIELD: "",
            MAP_CLASS_FIELD: [names[index] for index in strata],
            STAMP_FIELD: [write_stamp(census.strata[index]) for index in strata],
        },
        geometry=geopandas.points_from_xy(*(grid.transform @ (columns + 0.5, rows + 0.5)), crs=grid.crs),
    )
    in_degrees = suffix in (".csv", ".geojson") and grid.pixel_size is not None
    with staged(path, overwrite) as temporary:
        _write(points.to_crs("EPSG:4326") if in_degrees else points, temporary, in_degrees)
    classes = [
        {"code": stratum.code, "name": name, "share": stratum.pixels / stratum.of, "points": drawn}
        for stratum, name, drawn in zip(census.strata, names, allocation, strict=True)
    ]
    return {
        "map": str(stored.path),
        "output": str(path),
        "seed": seed,
        "points": len(points),
        "classes": classes,
    }


def _write(points: geopandas.GeoDataFrame, path: Path, in_degrees: bool) -> None:
    from geoinfer.vector_output import write_vector

    if path.suffix.lower() == ".csv":
        table = points.drop(columns="geometry")
        table[MAP_CLASS_FIELD] = table[MAP_CLASS_FIELD].map(as_text_cell)
        table.insert(1, "longitude" if in_degrees else "x", points.geometry.x)
        table.insert(2, "latitude" if in_degrees else "y", points.geometry.y)
        # Without the byte order mark, Excel garbles accented names.
        table.to_csv(path, index=False, float_format="%.8f", encoding="utf-8-sig")
        return
    write_vector(points, path, layer="sample", encoding="utf-8")
