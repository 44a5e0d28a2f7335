"""Points from the coordinate columns of a CSV file."""

from __future__ import annotations

import re
from pathlib import Path

import geopandas

from geoinfer.errors import LabelError
from geoinfer.tables import read_table

# Patterns for the names of the two columns, and their CRS; the first pair that a file has is used.
_AXES = (
    ("lon|long|lng|longitude|decimallongitude", "lat|latitude|decimallatitude", "EPSG:4326"),
    ("x|easting|point_x|xcoord", "y|northing|point_y|ycoord", None),
)
_UNIT = r"([ _]*\(.*\)|[ _](dd|deg|degrees|m|wgs84))?"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")


def read_point_table(path: Path) -> geopandas.GeoDataFrame:
    """Attributes stay text. Points given as x and y have no CRS. The index is the line in the file."""
    needs = "the columns longitude and latitude, in degrees, or x and y, in the scene's CRS"
    table = read_table(path, lambda columns: _coordinate_columns(columns) is not None, needs)
    east, north, crs = _coordinate_columns(table.columns) or (0, 0, None)
    xs, ys = (
        [
            _coordinate(
                cells[column], limit if crs else None, f"{path}, line {line}: {table.columns[column]}"
            )
            for line, cells in table.rows.items()
        ]
        for column, limit in ((east, 360), (north, 90))
    )
    attributes = {
        name: [cells[column] for cells in table.rows.values()]
        for column, name in enumerate(table.columns)
        if column not in (east, north) and name != "geometry"
    }
    return geopandas.GeoDataFrame(
        attributes, list(table.rows), geometry=geopandas.points_from_xy(xs, ys, crs=crs)
    )


def _coordinate_columns(columns: list[str]) -> tuple[int, int, str | None] | None:
    for *patterns, crs in _AXES:
        east, north = (
            [index for index, name in enumerate(columns) if re.fullmatch(f"(?i)({pattern}){_UNIT}", name)]
            for pattern in patterns
        )
        if len(east) == len(north) == 1:
            return east[0], north[0], crs
    return None


def _coordinate(cell: str, limit: float | None, place: str) -> float:
    """The last point or comma is the decimal mark, unless it comes twice: then it groups digits."""
    text = re.sub(r"(?<=\d)[\s'](?=\d{3}\b)|°$", "", cell).replace("\N{MINUS SIGN}", "-")
    marks = re.findall("[.,]", text)
    if limit is None and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise LabelError(f"{place} is {cell}, and its comma may be a decimal mark or not. Write it without.")
    if len(marks) > 1 and re.fullmatch(r"[-+]?\d{1,3}([.,]\d{3})+([.,]\d+)?", text):
        text = text.replace(marks[0], "")
    text = text.replace(",", ".")
    if not _NUMBER.fullmatch(text):
        raise LabelError(f"{place} is {cell!r}, not a decimal number. Correct it, or remove the line.")
    if limit is not None and abs(float(text)) > limit:
        raise LabelError(
            f"{place} is {cell}, which is not in degrees. If the columns are swapped, rename them; if they "
            "are in the scene's CRS, name them x and y; if the line is no point, remove it."
        )
    return float(text)
