"""Labels from polygons, lines and points in any CRS."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import shapely
from affine import Affine
from pyproj.exceptions import ProjError
from rasterio.features import rasterize

from geoinfer.errors import LabelError
from geoinfer.grid import Box, Grid
from geoinfer.labels.interface import UNLABELLED
from geoinfer.labels.legend import class_name, make_legend
from geoinfer.models.card import MapClass
from geoinfer.vectors import read_vector

log = logging.getLogger(__name__)

USUAL_FIELDS = {"class", "label", "class_name", "classname", "landcover", "land_cover", "reference"}


@dataclass(frozen=True)
class VectorLabels:
    """Shapes in pixel coordinates, largest first, so that a small one shows inside a large one."""

    classes: tuple[MapClass, ...]
    shapes: shapely.STRtree
    indices: np.ndarray

    def read(self, box: Box) -> np.ndarray:
        labels = np.full(box.shape, UNLABELLED, np.int16)
        near = np.sort(self.shapes.query(shapely.box(box.left, box.top, box.right, box.bottom)))
        if len(near):
            shapes = zip(self.shapes.geometries[near], self.indices[near].tolist(), strict=True)
            rasterize(shapes, out=labels, transform=Affine.translation(box.left, box.top))
        return labels


def read_vector_labels(path: Path, grid: Grid, field: str | None) -> VectorLabels:
    features = read_vector(path)
    if features.empty:
        raise LabelError(f"{path} holds no shapes. Draw some, and save the layer.")
    values = features[choose_field(list(features.columns.drop(features.geometry.name)), field, path)]
    shapes = in_scene_crs(features.geometry, grid, path)
    names = values.map(class_name, na_action="ignore").fillna("").to_numpy(str)
    to_pixels = ~grid.transform
    pixels = shapely.transform(shapes.to_numpy(), lambda points: np.column_stack(to_pixels @ tuple(points.T)))
    inside = np.isfinite(shapely.bounds(pixels)).all(axis=1)
    inside[inside] = shapely.intersects(pixels[inside], shapely.box(0, 0, grid.width, grid.height))
    if not inside.any():
        raise LabelError(
            f"Nothing in {path} lies on the scene. Check its CRS, and that it is for this place."
        )
    usable = inside & (names != "")
    if not usable.any():
        raise LabelError(
            f"The field {values.name} of {path} is empty on the scene. Give another --label-field."
        )
    if unnamed := np.count_nonzero(inside & ~usable):
        log.info("%d shapes of %s have no %s and are left out.", unnamed, path, values.name)
    classes = make_legend(names[usable].tolist(), path)
    index_of = {entry.name: index for index, entry in enumerate(classes)}
    order = np.argsort(-shapely.area(pixels[usable]), kind="stable")
    indices = np.array([index_of[name] for name in names[usable][order]])
    return VectorLabels(classes, shapely.STRtree(pixels[usable][order]), indices)


def in_scene_crs(shapes: geopandas.GeoSeries, grid: Grid, path: Path) -> geopandas.GeoSeries:
    if shapes.crs is None:
        log.warning("%s has no CRS; its coordinates are taken to be the scene's.", path)
        return shapes
    if grid.crs is None:
        raise LabelError(
            f"{path} has map coordinates but the scene has no CRS. Georeference the scene, "
            "or give a label raster of its size."
        )
    # A long straight edge is a curve in another CRS.
    longest_edge = max(np.ptp(shapes.total_bounds.reshape(2, 2), axis=0).max() / 64, 1e-9)
    try:
        return shapes.segmentize(longest_edge).to_crs(grid.crs)
    except ProjError as error:
        raise LabelError(f"{path} cannot be put into the scene's CRS: {error}. Correct its CRS.") from error


def choose_field(fields: list[str], wanted: str | None, path: Path) -> str:
    if not fields:
        raise LabelError(f"The shapes of {path} have no attributes. Add a field with the class of each.")
    accepted = {wanted.strip().casefold()} if wanted else USUAL_FIELDS
    matches = [name for name in fields if name.strip().casefold() in accepted]
    if wanted in fields:
        return wanted
    if len(matches) == 1 or (not wanted and len(fields) == 1):
        return (matches or fields)[0]
    cause = f"{path} has no field {wanted}" if wanted else f"It is unclear which field of {path} is the class"
    raise LabelError(f"{cause}. Give --label-field as one of: {', '.join(fields)}.")
