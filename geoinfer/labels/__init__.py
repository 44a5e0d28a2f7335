"""A user's own labels, as polygons, points or a raster, laid on a scene's grid."""

from pathlib import Path

from geoinfer.errors import LabelError
from geoinfer.grid import Grid
from geoinfer.labels.interface import UNLABELLED, Labels
from geoinfer.tables import TABLE_SUFFIXES

__all__ = ["UNLABELLED", "Labels", "read_labels"]

VECTOR_SUFFIXES = {".fgb", ".geojson", ".gml", ".gpkg", ".json", ".kml", ".shp", ".sqlite", ".zip"}


def read_labels(path: str | Path, grid: Grid, field: str | None = None) -> Labels:
    """`field` names the attribute of a vector file, or the variable of a .mat file, that holds the class."""
    path = Path(path)
    if not path.is_file():
        raise LabelError(f"There is no label file {path}. Give a vector file or a label raster.")
    if path.suffix.lower() in VECTOR_SUFFIXES | TABLE_SUFFIXES:
        from geoinfer.labels.vectors import read_vector_labels

        return read_vector_labels(path, grid, field)
    from geoinfer.labels.rasters import read_raster_labels

    return read_raster_labels(path, grid, field)
