"""Reference points laid on a map."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np

from geoinfer.errors import LabelError
from geoinfer.grid import Grid
from geoinfer.labels.legend import class_name
from geoinfer.labels.vectors import choose_field, in_scene_crs
from geoinfer.maps.reader import StoredMap
from geoinfer.quality.accuracy.census import Stratum
from geoinfer.quality.accuracy.sample_file import MAP_CLASS_FIELD, REFERENCE_FIELD
from geoinfer.quality.accuracy.stamp import STAMP_FIELD, read_stamp


@dataclass(frozen=True)
class Points:
    """For each point: its label ("" if none), the map's code under it (0 if none), and more.

    `pixels` numbers the map's pixels, with -1 off the map. `sizes` is the relative ground area of each
    point's pixel. `stamps` is the stratum that `geoinfer sample` drew it from, if it did.
    """

    labels: list[str]
    codes: np.ndarray
    pixels: np.ndarray
    sizes: np.ndarray
    stamps: list[Stratum | None]


def lay_points(features: geopandas.GeoDataFrame, path: Path, field: str | None, stored: StoredMap) -> Points:
    features, grid = features.explode(), stored.header.grid
    fields = list(features.columns.drop(features.geometry.name))
    stamp_field = next((name for name in fields if name.casefold() == STAMP_FIELD), None)
    stamps = [read_stamp(text, path) for text in _texts(features, stamp_field)]
    if any(stamps) and field is None:
        fields = [name for name in fields if name.casefold() not in (STAMP_FIELD, MAP_CLASS_FIELD, "id")]
        # Users often leave our empty field as it is, and add one of their own.
        filled = [name for name in fields if any(_texts(features, name))]
        ours = [name for name in filled if name.casefold() == REFERENCE_FIELD]
        fields = ours or filled or fields
    field = choose_field(fields, field, path)
    labels = _texts(features, field)
    if not any(labels):
        raise LabelError(
            f"The field {field} of {path} is empty. Fill in each point's true class, or give --label-field."
        )

    rows, columns = _pixel_places(features.geometry, grid, path)
    inside = (rows >= 0) & (columns >= 0)
    codes, sizes = (
        np.zeros(len(rows), np.uint8),
        np.full(len(rows), stored.header.pixel_area(grid.box) or 1.0),
    )
    with stored.reader() as read:
        for box in stored.tiles():
            here = (rows >= box.top) & (rows < box.bottom) & (columns >= box.left) & (columns < box.right)
            if here.any():
                codes[here] = read(box)[rows[here] - box.top, columns[here] - box.left]
                sizes[here] = stored.header.pixel_area(box) or 1.0
    return Points(labels, codes, np.where(inside, rows * grid.width + columns, -1), sizes, stamps)


def _texts(features: geopandas.GeoDataFrame, field: str | None) -> list[str]:
    if field is None:
        return [""] * len(features)
    return features[field].astype(object).map(class_name, na_action="ignore").fillna("").tolist()


def _pixel_places(points: geopandas.GeoSeries, grid: Grid, path: Path) -> np.ndarray:
    """Rows and columns, both -1 for a point off the map."""
    readings = [points]
    if points.crs is None and grid.pixel_size and points.y.abs().max() <= 90:
        readings.append(points.set_crs("EPSG:4326"))  # GIS programs export degrees as x and y too
    for reading in readings:
        placed = reading if reading.crs is None else in_scene_crs(reading, grid, path)
        with np.errstate(invalid="ignore"):
            columns, rows = ~grid.transform @ (placed.x.to_numpy(), placed.y.to_numpy())
        inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
        if inside.any():
            return np.where(inside, [rows, columns], -1).astype(np.int64)
    raise LabelError(
        f"No point of {path} lies on the map. Check its CRS, that longitude and latitude are not swapped, "
        "and that it is for this place."
    )
