"""Labels from a raster of class codes in any CRS, or from a .mat or .npy array of the scene's size."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError
from rasterio.vrt import WarpedVRT

from geoinfer.errors import LabelError
from geoinfer.grid import Box, Grid
from geoinfer.labels.interface import UNLABELLED
from geoinfer.labels.legend import MAX_CLASSES, class_name, make_legend
from geoinfer.models.card import MapClass
from geoinfer.raster_files import open_raster

# The codes of a box as floats, with NaN where there is no label.
CodeReader = Callable[[Box], np.ndarray]

_SCAN_PIXELS = 2**22


@dataclass(frozen=True)
class RasterLabels:
    classes: tuple[MapClass, ...]
    stored_codes: np.ndarray
    read_codes: CodeReader

    def read(self, box: Box) -> np.ndarray:
        codes = self.read_codes(box)
        indices = np.searchsorted(self.stored_codes, codes)
        return np.where(np.isin(codes, self.stored_codes), indices, UNLABELLED).astype(np.int16)


def read_raster_labels(path: Path, grid: Grid, variable: str | None) -> RasterLabels:
    """0 and the file's nodata value are unlabelled. Beside another nodata value, 0 may be a named class."""
    is_array = path.suffix.lower() in (".mat", ".npy")
    read_codes = _array_reader(path, grid, variable) if is_array else partial(_read_raster, path, grid)
    codes = _codes_on_grid(read_codes, grid, path)
    classes = make_legend([str(int(code)) for code in codes], path)
    return RasterLabels(classes if is_array else _as_styled(classes, path), codes, read_codes)


def _codes_on_grid(read_codes: CodeReader, grid: Grid, path: Path) -> np.ndarray:
    codes, rows = np.empty(0), max(1, _SCAN_PIXELS // grid.width)
    for top in range(0, grid.height, rows):
        strip = read_codes(Box(top, 0, top + rows, grid.width).overlap(grid.box))
        codes = np.union1d(codes, strip[np.isfinite(strip)])
        if len(codes) > MAX_CLASSES or (codes % 1).any():
            raise LabelError(
                f"{path} does not hold class codes: whole numbers, with at most {MAX_CLASSES} different "
                "ones. If it was resampled, do that again with nearest neighbour."
            )
    if not len(codes):
        raise LabelError(
            f"No label of {path} lies on the scene. Check its CRS, and that it is for this place."
        )
    return codes


def _read_raster(path: Path, grid: Grid, box: Box) -> np.ndarray:
    try:
        with open_raster(path) as source:
            if source.count != 1:
                raise LabelError(f"{path} has {source.count} bands. Give labels as one band of class codes.")
            empty = 0 if source.nodata is None else source.nodata
            is_on_grid = (source.crs, source.transform, source.shape) == (
                grid.crs,
                grid.transform,
                grid.shape,
            )
            if source.crs and grid.crs and not is_on_grid:
                place = {
                    "crs": grid.crs,
                    "transform": grid.transform,
                    "width": grid.width,
                    "height": grid.height,
                }
                with WarpedVRT(
                    source, src_nodata=empty, nodata=np.nan, dtype="float64", tolerance=0.001, **place
                ) as warped:
                    return warped.read(1, window=box.window)
            _check_shape(source.shape, grid, path)
            codes = source.read(1, window=box.window)
    except RasterioError as error:
        raise LabelError(
            f"Cannot read the labels {path}: {error.__cause__ or error}. Give a GeoTIFF or a vector file."
        ) from error
    return np.where(codes == empty, np.nan, codes)


def _as_styled(classes: tuple[MapClass, ...], path: Path) -> tuple[MapClass, ...]:
    """Take over the raster's colour table and, if it is a geoinfer map, its class names."""
    with open_raster(path) as source:
        colours = source.colormap(1) if source.colorinterp[0] == ColorInterp.palette else {}
        tag, nodata = source.tags().get("CLASS_NAMES", "{}"), source.nodata
    try:
        names = dict(json.loads(tag))
    except (ValueError, TypeError) as error:
        raise LabelError(
            f"The tag CLASS_NAMES of {path} is not a JSON object. Correct or remove it."
        ) from error
    # Rasterising leaves 0 as background whatever the nodata value, and some legends count from 0.
    if "0" not in names and any(entry.name == "0" for entry in classes):
        quoted, named = shlex.quote(str(path)), json.dumps({"0": "NAME"} | names)
        raise LabelError(
            f"{path} holds 0 although its nodata value is {nodata:g}, so 0 may be a class or no label.\n"
            "If it is no label, use this copy:\n"
            f'  rio calc "(read 1)" {quoted} COPY.tif --profile nodata=0\n'
            "If it is a class, name it:\n"
            f"  rio edit-info {quoted} --tag {shlex.quote('CLASS_NAMES=' + named)}"
        )
    return tuple(
        MapClass(
            name=class_name(names.get(entry.name, "")) or entry.name,
            code=entry.code,
            colour=f"#{bytes(colours.get(int(entry.name), entry.rgb)[:3]).hex()}",
        )
        for entry in classes
    )


def _array_reader(path: Path, grid: Grid, variable: str | None) -> CodeReader:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        if path.suffix.lower() == ".npy":
            arrays = {"array": np.lib.format.open_memmap(path, mode="r")}
        else:
            arrays = loadmat(path, variable_names=[variable] if variable else None)
    except (OSError, ValueError, IndexError, MatReadError, NotImplementedError) as error:
        raise LabelError(
            f"Cannot read the labels {path}: {error}. Save a plain array as .npy, or from MATLAB with -v7."
        ) from error
    planes = {
        name: array
        for name, array in arrays.items()
        if isinstance(array, np.ndarray) and array.ndim == 2 and array.dtype.kind in "biuf"
    }
    fitting = {name: plane for name, plane in planes.items() if plane.shape == grid.shape} or planes
    if len(fitting) != 1:
        raise LabelError(
            f"{path} should hold one two-dimensional array of class codes, but has {len(fitting)} "
            f"({', '.join(fitting) or 'none'}). Name the variable with --label-field, or save it alone."
        )
    [plane] = fitting.values()
    _check_shape(plane.shape, grid, path)
    return partial(_cut_array, plane, grid)


def _cut_array(plane: np.ndarray, grid: Grid, box: Box) -> np.ndarray:
    codes = plane[box.within(grid.box)]
    return np.where(codes == 0, np.nan, codes)


def _check_shape(shape: tuple[int, ...], grid: Grid, path: Path) -> None:
    if shape != grid.shape:
        raise LabelError(
            f"{path} has {shape[0]} x {shape[1]} pixels and the scene {grid.height} x {grid.width}, and they "
            "are not both georeferenced. Give labels of the scene's size, or georeference both."
        )
