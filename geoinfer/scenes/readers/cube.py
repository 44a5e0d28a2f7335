"""Cubes without georeferencing, in NumPy's .npy and MATLAB's .mat files."""

import math
import struct
import tokenize
import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from affine import Affine

from geoinfer.errors import SceneError
from geoinfer.grid import Box, Grid
from geoinfer.scenes import limits
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.pixels.layers import Layer
from geoinfer.scenes.pixels.location import Location
from geoinfer.scenes.pixels.scratch import scratch_copy
from geoinfer.scenes.pixels.store import Store
from geoinfer.scenes.reading import Decision

_FEW_BANDS = 16
_DAMAGE = (ValueError, TypeError, IndexError, EOFError, OverflowError, OSError, zlib.error, struct.error)


@dataclass(frozen=True, kw_only=True, eq=False)
class CubeStore(Store):
    location: Location
    band_axis: int

    def decode(self, indexes: tuple[int, ...], box: Box) -> np.ndarray:
        # Mapped afresh each time, so that the pages already read do not stay in the process.
        cube = np.moveaxis(_map_cube(self.location, self.token), self.band_axis, 0)
        return np.array(cube[:, *box.within(self.box)], self.dtype, order="C")


def read_cube(location: Location) -> Delivery:
    token = uuid.uuid4().hex
    cube = _map_cube(location, token)
    band_axis, reason = _find_band_axis(cube)
    count, height, width = np.moveaxis(cube, band_axis, 0).shape
    limits.check_size(location.source, count, height, width)
    store = CubeStore(
        source=location.source,
        count=count,
        shape=(height, width),
        dtype=cube.dtype.name,
        block_shape=(min(height, 32), min(width, 32)),
        interleaved=True,
        token=token,
        location=location,
        band_axis=band_axis,
    )
    axes = "bands, rows, columns" if band_axis == 0 else "rows, columns, bands"
    return Delivery(
        name=Path(location.source).stem,
        source=location.source,
        files=(location.address,),
        grid=Grid(height, width, Affine.identity(), None),
        layers=tuple(Layer(store, index) for index in range(count)),
        decisions=(Decision("axes", axes, reason),),
    )


def _find_band_axis(cube: np.ndarray) -> tuple[int, str]:
    first, _, last = cube.shape
    if (first <= _FEW_BANDS) != (last <= _FEW_BANDS) and cube.shape[1] > _FEW_BANDS:
        return (0 if first < last else 2), "the short axis holds the bands"
    points = np.nan_to_num(
        np.array(cube[tuple(slice(0, None, side // 24 + 1) for side in cube.shape)], float)
    )
    # The mean spectrum varies far more than the mean of one row or column does from the next.
    if (
        points.size
        and points.mean(axis=(1, 2)).std() > 2 * points.mean(axis=(0, 1)).std()
        and last > _FEW_BANDS
    ):
        return 0, "the mean varies along the first axis as a spectrum does"
    return 2, "that is the usual order for cubes"


def _map_cube(location: Location, token: str) -> np.ndarray:
    location.check_unchanged()
    path = Path(location.address)
    if path.suffix.lower() == ".mat":
        copy = scratch_copy(token, location.source, lambda target: _convert_mat(location, target))
        path = copy.path
    try:
        cube = np.lib.format.open_memmap(path, mode="r")
    except (*_DAMAGE, SyntaxError, tokenize.TokenError) as error:
        raise SceneError(
            f"{location.source} is truncated, or is not an array of numbers ({error}). Pickles "
            "are never loaded. Save the cube again with numpy.save."
        ) from error
    limits.check_type(location.source, cube.dtype.name if cube.dtype.kind in "uifcb" else "object")
    if cube.ndim == 4 and len(cube) == 1:
        cube = cube[0]
    if cube.ndim not in (2, 3):
        raise SceneError(
            f"{location.source} is shaped {cube.shape}. Save one scene as rows x columns x bands."
        )
    return np.atleast_3d(cube)


def _convert_mat(location: Location, target: Path) -> None:
    """A .mat file is compressed whole, so windows cannot be read from it."""
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    try:
        name = _choose_variable(
            location.source, {name: shape for name, shape, _ in whosmat(location.address)}
        )
        cube = loadmat(location.address, variable_names=[name])[name]
    except NotImplementedError as error:
        raise SceneError(
            f"{location.source} is in MATLAB's HDF5 format (v7.3). Save it with `save -v7`, or as ENVI."
        ) from error
    except (MatReadError, *_DAMAGE) as error:
        raise SceneError(
            f"{location.source} is truncated or is not a .mat file ({error}). Copy it again."
        ) from error
    if not isinstance(cube, np.ndarray) or cube.dtype.kind not in "uif":
        raise SceneError(f"{location.source}: {name} is not an array of real numbers. Save the cube alone.")
    with target.open("wb") as stream:
        np.save(stream, cube)


def _choose_variable(source: str, shapes: dict[str, tuple[int, ...]]) -> str:
    names = [name for name, shape in shapes.items() if len(shape) == 3]
    names = names or [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    if len(names) != 1:
        held = f"several arrays ({', '.join(names)})" if names else "no image"
        raise SceneError(
            f"{source} holds {held}. Save one cube, shaped rows x columns x bands, in a file of its own."
        )
    if math.prod(shapes[names[0]]) > limits.MAX_MAT_VALUES:
        raise SceneError(
            f"{source} claims the shape {shapes[names[0]]}; the limit for .mat is "
            f"{limits.MAX_MAT_VALUES:,} values. Save it as .npy, ENVI or GeoTIFF."
        )
    return names[0]
