"""An xarray.DataArray, as rioxarray, stackstac or odc-stac make them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rioxarray  # noqa: F401  (adds the .rio accessor)
import xarray
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import RasterioError

from geoinfer.errors import SceneError
from geoinfer.grid import Box, Grid
from geoinfer.scenes import limits
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.pixels.layers import Layer
from geoinfer.scenes.pixels.store import Store
from geoinfer.scenes.readers.band_tags import nanometres, number, stated_platform

_SOURCE = "the DataArray"
_AXES = (("y", "x"), ("lat", "lon"), ("latitude", "longitude"), ("row", "col"), ("row", "column"))
_MAX_BLOCK_SIDE = 2048


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayStore(Store):
    variable: xarray.Variable

    def decode(self, indexes: tuple[int, ...], box: Box) -> np.ndarray:
        cut = self.variable[list(indexes), *box.within(self.box)]
        try:
            # This runs inside a task, which must not wait for the scheduler that it occupies.
            return cut.compute(scheduler="synchronous").to_numpy()
        except (OSError, RasterioError) as error:
            raise SceneError(
                f"Cannot load the values of {_SOURCE}: {error}. Check its source files."
            ) from error


def read_data_array(data: xarray.DataArray | xarray.Dataset) -> Delivery:
    array = _as_bands_rows_columns(data.to_dataarray("band") if isinstance(data, xarray.Dataset) else data)
    count, height, width = array.shape
    limits.check_size(_SOURCE, count, height, width)
    limits.check_type(_SOURCE, array.dtype.name)
    bands, rows, columns = (sizes[0] for sizes in array.chunks) if array.chunks else (count, 256, 256)
    store = ArrayStore(
        source=_SOURCE,
        count=count,
        shape=(height, width),
        dtype=array.dtype.name,
        block_shape=(min(rows, height, _MAX_BLOCK_SIDE), min(columns, width, _MAX_BLOCK_SIDE)),
        interleaved=bands > 1,
        variable=array.variable,
    )
    scale = number(array.attrs.get("scale_factor"))
    layers = tuple(
        Layer(
            store,
            index,
            label=label,
            wavelength=wavelength,
            nodata=number(array.rio.nodata),
            scale=scale if scale and 0 < scale != 1 else None,
            offset=number(array.attrs.get("add_offset")) or None,
        )
        for index, (label, wavelength) in enumerate(zip(_labels(array), _wavelengths(array), strict=True))
    )
    origin = array.encoding.get("source")
    scalars = {str(name): value.item() for name, value in array.coords.items() if value.ndim == 0}
    return Delivery(
        name=Path(origin).stem if origin else "scene",
        source=_SOURCE,
        files=(str(origin),) if origin else (),
        grid=_grid(array),
        layers=layers,
        platform=stated_platform(scalars | {str(key): value for key, value in array.attrs.items()}),
        metadata="the array's attributes",
    )


def _as_bands_rows_columns(array: xarray.DataArray) -> xarray.DataArray:
    rows, columns = next((pair for pair in _AXES if set(pair) <= set(array.dims)), (None, None))
    others = [dim for dim in array.dims if dim not in (rows, columns) and array.sizes[dim] > 1]
    if rows is None or len(others) > 1 or "time" in others:
        raise SceneError(
            f"The DataArray has the dimensions {dict(array.sizes)}. It needs y, x and one for the bands: "
            "rename them, or pick one date with .isel(time=0)."
        )
    array = array.squeeze([dim for dim in array.dims if dim not in (rows, columns, *others)])
    array = array if others else array.expand_dims("band")
    return array.transpose(..., rows, columns).rio.set_spatial_dims(columns, rows)


def _labels(array: xarray.DataArray) -> list[str]:
    names: Any = array[array.dims[0]].to_numpy()
    if names.dtype.kind in "USO":
        return list(names.astype(str))
    described = np.atleast_1d(array.attrs.get("long_name", ()))
    if len(described) == len(array) and (np.diff(names) == 1).all():
        return [str(name or "") for name in described]
    # Selecting or reordering bands leaves rioxarray's `long_name` whole, and `band` counting into it.
    if names.dtype.kind in "iu" and len(described) > 1 and 1 <= names.min() <= names.max() <= len(described):
        return [str(described[index - 1] or "") for index in names]
    return [""] * len(array)


def _wavelengths(array: xarray.DataArray) -> list[float | None]:
    for name in ("wavelength", "wavelengths", "center_wavelength"):
        if name in array.coords and array[name].dims == array.dims[:1]:
            return [nanometres(value) for value in array[name].to_numpy()]
    return [None] * len(array)


def _grid(array: xarray.DataArray) -> Grid:
    _, height, width = array.shape
    crs = array.rio.crs or (CRS.from_epsg(int(array["epsg"])) if "epsg" in array.coords else None)
    transform = array.rio.transform()
    if all(name in array.coords and array[name].ndim == 2 for name in ("xc", "yc")):
        transform = _follow_rotated_coordinates(array, transform)
    elif transform.b == transform.d == 0 and set(array.dims[1:]) <= set(array.coords):
        transform = _follow_coordinates(array, transform)
    return Grid(height, width, transform, None if transform.is_identity else crs)


def _follow_coordinates(array: xarray.DataArray, stored: Affine) -> Affine:
    """The stored transform is exact, but outlives slicing; the coordinates are always current."""
    ys, xs = (array[dim].to_numpy().astype(float) for dim in array.dims[1:])
    steps = _even_step(xs, stored.a), _even_step(ys, stored.e)
    # stackstac labels each pixel by its corner; everyone else by its centre.
    declared = array.attrs.get("transform")
    is_corner = (
        isinstance(declared, Affine) and abs(((xs[0] - declared.c) / declared.a + 0.5) % 1 - 0.5) < 0.01
    )
    inset = 0 if is_corner else 0.5
    found = Affine(steps[0], 0, xs[0] - inset * steps[0], 0, steps[1], ys[0] - inset * steps[1])
    return _prefer_stored(stored, found)


def _follow_rotated_coordinates(array: xarray.DataArray, stored: Affine) -> Affine:
    """On a rotated grid, rioxarray keeps the centre of every pixel in `xc` and `yc`."""
    xs, ys = (array[name].transpose(*array.dims[1:]) for name in ("xc", "yc"))
    column, row = (xs[cut].to_numpy() + 1j * ys[cut].to_numpy() for cut in (np.s_[:, 0], np.s_[0, :]))
    across = _even_step(row, complex(stored.a, stored.d))
    down = _even_step(column, complex(stored.b, stored.e))
    corner = row[0] - (across + down) / 2
    found = Affine(across.real, down.real, corner.real, across.imag, down.imag, corner.imag)
    return _prefer_stored(stored, found)


def _even_step(values: np.ndarray, stored: complex) -> Any:
    found = (values[-1] - values[0]) / (len(values) - 1) if len(values) > 1 else stored
    if not found or abs(values - values[0] - found * np.arange(len(values))).max() > abs(found) / 4:
        raise SceneError("The DataArray's coordinates are not evenly spaced. Regrid it with .rio.reproject.")
    return stored if abs(found - stored) * len(values) < abs(stored) / 100 else found


def _prefer_stored(stored: Affine, found: Affine) -> Affine:
    return stored if (~stored @ found).almost_equals(Affine.identity(), 1e-4) else found
