"""A map as an xarray Dataset, and back."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array
import numpy as np
import rioxarray  # noqa: F401  (registers the .rio accessor)
import xarray
from affine import Affine
from dask.base import tokenize
from dask.delayed import Delayed, delayed
from pydantic import TypeAdapter, ValidationError

from geoinfer.engine.job import MapJob
from geoinfer.engine.tile import ClassTile
from geoinfer.errors import OutputError
from geoinfer.grid import Box, Grid
from geoinfer.maps.header import MapHeader
from geoinfer.maps.writer import MapSource
from geoinfer.models.card import MapClass, default_colour
from geoinfer.scenes.pixels.location import is_url

ORIGIN = "geoinfer_origin"
_BY_CODE = TypeAdapter(dict[int, str])


def lazy_dataset(job: MapJob) -> xarray.Dataset:
    header, grid = MapHeader.of(job), job.grid
    names = ["classes", "confidence"] if header.has_confidence else ["classes"]
    tiles = job.tiles()
    heights = tuple(tile.shape[0] for tile in tiles if tile.left == 0)
    widths = tuple(tile.shape[1] for tile in tiles if tile.top == 0)
    layers = dask.array.map_blocks(
        partial(_tile_layers, job),
        chunks=((len(names),), heights, widths),
        meta=np.empty((0, 0, 0), np.uint8),
        name=f"classify-{uuid4().hex}",
    )
    colours = json.dumps({entry.code: entry.colour for entry in header.legend})
    local_files = [str(Path(file).absolute()) for file in job.scene.files if not is_url(file)]
    result = xarray.Dataset(
        {name: (("y", "x"), layers[index], {"_FillValue": 0}) for index, name in enumerate(names)},
        attrs=header.tags | {"CLASS_COLOURS": colours, "SCENE_FILES": local_files},
    )
    matrix = grid.transform
    if matrix.b == matrix.d == 0:
        result["y"] = matrix.f + matrix.e * (np.arange(grid.height) + 0.5)
        result["x"] = matrix.c + matrix.a * (np.arange(grid.width) + 0.5)
    else:
        result["y"], result["x"] = np.arange(grid.height), np.arange(grid.width)
        result.attrs["ROTATED_TRANSFORM"] = list(matrix)[:6]
    if grid.crs is not None:
        result.rio.write_crs(grid.crs, inplace=True)
    result.rio.write_transform(matrix, inplace=True)
    result.encoding[ORIGIN] = (job, _identity(result))
    return result


def unchanged_job(result: xarray.Dataset) -> MapJob | None:
    """The job behind a result that is still as `classify` gave it; it can resume and show the scene."""
    job, identity = result.encoding.get(ORIGIN, (None, None))
    is_lazy = isinstance(result, xarray.Dataset) and all(layer.chunks for layer in result.values())
    return job if is_lazy and identity == _identity(result) else None


def dataset_source(result: xarray.Dataset) -> MapSource:
    if not isinstance(result, xarray.Dataset) or "classes" not in result or "CLASS_NAMES" not in result.attrs:
        raise OutputError("write_map needs the Dataset that classify returns, with its `classes` and attrs.")
    layers = [result[name] for name in ("classes", "confidence") if name in result]
    if any(set(layer.dims) != {"y", "x"} or not layer.size for layer in layers):
        raise OutputError(
            f"A map needs pixels along y and x and nothing else, but the result has {dict(result.sizes)}. "
            "y usually runs from north to south, so select it as slice(north, south)."
        )
    layers = [layer.transpose("y", "x") for layer in layers]
    height, width = layers[0].shape
    grid, legend = Grid(height, width, _transform(result), result.rio.crs), _legend(result.attrs)
    provenance = {key: value for key, value in result.attrs.items() if isinstance(value, str)}
    # Masking with `where` turns nodata into NaN.
    stack = dask.array.stack(
        [layer.fillna(0).chunk({"y": 1024, "x": 1024} if not layer.chunks else {}).data for layer in layers]
    )
    stack = stack.rechunk({0: -1})
    rows, columns = (np.cumsum([0, *lengths]).tolist() for lengths in stack.chunks[1:])
    blocks = {
        Box(rows[row], columns[column], rows[row + 1], columns[column + 1]): block
        for (row, column), block in np.ndenumerate(stack.to_delayed()[0])
    }
    boxes = [box for box in blocks if not box.is_empty]

    def tasks(wanted: Any) -> list[Delayed]:
        return [delayed(_as_tile)(box, blocks[box], [entry.code for entry in legend]) for box in wanted]

    header = MapHeader(grid, legend, provenance, len(layers) == 2)
    inputs = np.ravel(result.attrs.get("SCENE_FILES", [])).tolist()
    return MapSource(header, boxes, tasks, None, "The result", inputs)


def _transform(result: xarray.Dataset) -> Affine:
    """From the coordinates, which follow every cut and flip. A rotated result's count its pixels."""
    xs, ys = result["x"].to_numpy(), result["y"].to_numpy()
    for steps in (np.diff(xs), np.diff(ys)):
        if steps.size and not np.allclose(steps, steps[0], rtol=1e-3, atol=0):
            raise OutputError(
                "The result's rows or columns are not evenly spaced. Mask it without drop=True."
            )
    if "ROTATED_TRANSFORM" not in result.attrs:
        return result.rio.transform(recalc=True)
    across, down = (float(axis[1] - axis[0]) if len(axis) > 1 else 1.0 for axis in (xs, ys))
    cut = Affine(across, 0, xs[0] + (1 - across) / 2, 0, down, ys[0] + (1 - down) / 2)
    return Affine(*result.attrs["ROTATED_TRANSFORM"]) @ cut


def _legend(attrs: dict[Any, Any]) -> tuple[MapClass, ...]:
    try:
        names, colours = (
            _BY_CODE.validate_json(table) if isinstance(table, str) else _BY_CODE.validate_python(table)
            for table in (attrs["CLASS_NAMES"], attrs.get("CLASS_COLOURS", {}))
        )
        return tuple(
            MapClass(name=name, code=code, colour=colours.get(code, default_colour(code)))
            for code, name in names.items()
            if code
        )
    except ValidationError as error:
        raise OutputError(
            f"The result's CLASS_NAMES must lead from codes 1 to 255 to names ({error.errors()[0]['msg']})."
        ) from error


def _tile_layers(job: MapJob, block_info: Any = None) -> np.ndarray:
    _, (top, bottom), (left, right) = block_info[None]["array-location"]
    tile = job.classify_tile(Box(top, left, bottom, right))
    return np.stack([layer for layer in (tile.classes, tile.confidence) if layer is not None])


def _as_tile(box: Box, layers: np.ndarray, codes: list[int]) -> ClassTile:
    unknown = layers[0][~np.isin(layers[0], [0, *codes])]
    if unknown.size:
        raise OutputError(f"The result holds the class {unknown[0]}. Add it to its CLASS_NAMES attribute.")
    classes, *confidence = layers.astype(np.uint8)
    return ClassTile(box, classes, confidence[0] * (classes > 0) if confidence else None, has_data=True)


def _identity(result: xarray.Dataset) -> str:
    variables = {name: (layer.dims, layer.data, layer.attrs) for name, layer in result.variables.items()}
    return tokenize(variables, result.attrs)
