"""One raster that GDAL opens: GeoTIFF, COG, JPEG 2000, PNG, JPEG; on disk, in a zip or at a URL."""

import math
import uuid
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader

from geoinfer.errors import SceneError
from geoinfer.grid import Grid
from geoinfer.scenes import limits
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.pixels.gdal_store import GdalStore, SpooledStore
from geoinfer.scenes.pixels.handles import HANDLES
from geoinfer.scenes.pixels.layers import Layer
from geoinfer.scenes.pixels.location import Location
from geoinfer.scenes.pixels.store import MASK
from geoinfer.scenes.readers.band_tags import describe_bands, stated_platform
from geoinfer.scenes.readers.sidecars import find_beside, read_projection

DEGRADED_TAG = "GEOINFER_DEGRADED"  # its pixels are corrupted on purpose, so they are no evidence

_MAX_CHUNK_BYTES = 56 * 2**20
_FEW_BANDS = 20

# Plain pictures are welcome. A filter for this module alone is, unlike catch_warnings, safe in threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=r"geoinfer\.scenes\.")

Amend = Callable[[DatasetReader, Delivery], Delivery]


def read_raster(location: Location, amend: Amend | None = None) -> Delivery:
    """`amend` lets the reader of a particular format add what only it understands."""
    token = uuid.uuid4().hex
    with location.guard(), HANDLES.borrow(token, lambda: location.open(token), 0) as dataset:
        _check(location, dataset)
        store = _store(location, dataset, token)
        has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        delivery = Delivery(
            name=PurePosixPath(unquote(location.source)).stem
            if location.is_remote
            else Path(location.source).stem,
            source=location.source,
            files=(location.source if location.is_remote else location.address,),
            grid=_grid(location, dataset),
            layers=tuple(describe_bands(store, dataset)),
            internal_mask=Layer(store, MASK) if has_mask else None,
            platform=stated_platform(dataset.tags(), Path(location.source).name),
            trust="final" if DEGRADED_TAG in dataset.tags() else "claimed",
        )
        if not location.is_remote and not location.member:
            delivery = _add_sidecars(delivery, Path(location.address))
        return delivery if amend is None else amend(dataset, delivery)


def _add_sidecars(delivery: Delivery, path: Path) -> Delivery:
    grid = delivery.grid
    mask = find_beside(path, ".msk") if delivery.internal_mask else None
    lacks_crs = grid.crs is None and not grid.transform.is_identity
    projection = find_beside(path.with_suffix(""), ".prj") if lacks_crs else None
    return replace(
        delivery,
        files=(*delivery.files, *(str(file) for file in (mask, projection) if file)),
        grid=replace(grid, crs=read_projection(projection)) if projection else grid,
    )


def _check(location: Location, dataset: DatasetReader) -> None:
    limits.check_size(location.source, dataset.count, *dataset.shape)
    limits.check_type(location.source, dataset.dtypes[0])
    if dataset.tags(ns="OVERVIEWS"):
        # GDAL would open whatever this names, a server included.
        raise SceneError(
            f"{location.source} names another file for its overviews. Copy it with gdal_translate."
        )
    if dataset.colorinterp[0] == ColorInterp.palette:
        raise SceneError(
            f"{location.source} holds numbers of colours, as a class map does, not imagery. If it is a "
            "picture, expand it with `gdal_translate -expand rgb`."
        )
    if dataset.driver == "GTiff" and location.stamp and not location.member:
        rows, columns = dataset.block_shapes[0]
        last = f"{(dataset.width - 1) // columns}_{(dataset.height - 1) // rows}"
        end = sum(
            int(dataset.get_tag_item(f"BLOCK_{item}_{last}", "TIFF", dataset.count) or 0)
            for item in ("OFFSET", "SIZE")
        )
        if end > location.stamp[0]:
            raise SceneError(
                f"{location.source} is truncated: it has {location.stamp[0]:,} bytes of at least {end:,}. "
                "Copy or download it again."
            )


def _grid(location: Location, dataset: DatasetReader) -> Grid:
    transform = dataset.transform
    if transform.is_degenerate or not all(map(math.isfinite, transform)):
        raise SceneError(
            f"{location.source} gives its pixels no size. Mend its georeferencing with gdal_edit."
        )
    if transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
        raise SceneError(
            f"{location.source} is placed by control points or RPCs, not on a map grid, so a map of it "
            "would lose its position. Rectify it first with gdalwarp."
        )
    return Grid(
        dataset.height, dataset.width, transform, None if transform.is_identity else dataset.crs or None
    )


def _store(location: Location, dataset: DatasetReader, token: str) -> GdalStore:
    height, width = dataset.shape
    rows, columns = dataset.block_shapes[0]
    dtype = np.result_type(*dataset.dtypes)
    interleaved = dataset.interleaving != Interleaving.band
    pixel_bytes = dtype.itemsize * (dataset.count if interleaved else 1)
    remedy = "Rewrite it in tiles with `gdal_translate -co TILED=YES`."
    limits.check_bytes(
        location.source, "one block", rows * columns * pixel_bytes, limits.MAX_BLOCK_BYTES, remedy
    )
    fields: dict[str, Any] = {
        "source": location.source,
        "count": dataset.count,
        "shape": dataset.shape,
        "dtype": dtype.name,
        "token": token,
        "location": location,
        "url": location.address if location.is_remote else None,
        "has_overviews": _has_cheap_overviews(location, dataset),
    }
    is_stream = _is_one_stream(dataset)
    block = (height, width) if is_stream else (min(rows, height), min(columns, width))
    nbytes = height * width * dataset.count * dtype.itemsize
    # Each of several band files needs its share of the cache.
    affordable = _MAX_CHUNK_BYTES // (1 if dataset.count > 1 else 3)
    can_spool = nbytes <= limits.MAX_UNPACKED_BYTES and not location.is_remote
    if block[0] * block[1] * dataset.count * dtype.itemsize <= affordable or not (can_spool or is_stream):
        return GdalStore(**fields, block_shape=block, interleaved=interleaved)
    limits.check_bytes(location.source, "decoding it in one piece", nbytes, limits.MAX_UNPACKED_BYTES, remedy)
    return SpooledStore(
        **fields,
        block_shape=(min(128, height), min(128, width)),
        interleaved=dataset.count > _FEW_BANDS,
        pieces=(max(1, 2**22 // (width * pixel_bytes)), width) if is_stream else block,
        pieces_are_interleaved=interleaved,
        is_stream=is_stream,
    )


def _has_cheap_overviews(location: Location, dataset: DatasetReader) -> bool:
    """Overviews blur what they show, so they serve as a sample only where full blocks are slow to get."""
    is_slow = location.is_remote or dataset.driver == "JP2OpenJPEG"
    is_large = min(dataset.shape) > (1024 if dataset.count == 1 else 4096)
    return is_slow and is_large and bool(dataset.overviews(1))


def _is_one_stream(dataset: DatasetReader) -> bool:
    """GDAL shows these as rows, but can reach a row only through all those before it."""
    if dataset.driver == "GTiff":
        is_split = dataset.block_shapes[0][0] == 1 < dataset.height and dataset.compression is not None
        return (
            is_split
            and not dataset.get_tag_item("BLOCK_OFFSET_0_1", "TIFF", 1)
            and bool(dataset.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", 1))
        )
    if dataset.driver == "ENVI":
        return dataset.tags(ns="ENVI").get("file_compression", "0").strip() == "1"
    return dataset.driver in ("PNG", "JPEG", "WEBP")
