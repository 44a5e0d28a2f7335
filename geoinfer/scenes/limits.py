"""Sizes past which an input is refused before any of its pixels are read."""

from pathlib import Path
from typing import IO

import numpy as np

from geoinfer.errors import SceneError

MAX_SIDE = 1_000_000
MAX_PIXELS = 20_000_000_000
MAX_BANDS = 2_000
MAX_BLOCK_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_METADATA_BYTES = 32 * 2**20
MAX_MAT_VALUES = 2**30
MAX_VRT_DEPTH = 8
MAX_VRT_SOURCES = 20_000


def check_size(source: str, count: int, height: int, width: int) -> None:
    if count > MAX_BANDS:
        raise SceneError(
            f"{source} claims {count:,} bands; the limit is {MAX_BANDS:,}. "
            "If the file is not damaged, save the bands you need as a new file."
        )
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise SceneError(
            f"{source} claims {width:,} x {height:,} pixels; the limit is {MAX_SIDE:,} a side and "
            f"{MAX_PIXELS:,} in all. If the file is not damaged, cut it up and use `geoinfer batch`."
        )
    if 0 in (count, height, width):
        raise SceneError(f"{source} holds no bands of pixels. Save the imagery as a GeoTIFF.")


def check_type(source: str, dtype: str) -> None:
    if dtype.startswith("complex") or np.dtype(dtype).kind not in "uif":
        raise SceneError(f"{source} holds {dtype} values. Save the imagery as integers or floats.")


def check_bytes(source: str, what: str, size: int, limit: int, remedy: str) -> None:
    if size > limit:
        raise SceneError(f"{source}: {what} takes more than the limit of {limit >> 20:,} MB. {remedy}")


def read_bounded(stream: IO[bytes], source: str) -> bytes:
    content = stream.read(MAX_METADATA_BYTES + 1)
    check_bytes(source, "the metadata", len(content), MAX_METADATA_BYTES, "Check that it is the right file.")
    return content


def read_metadata(path: Path) -> bytes:
    with path.open("rb") as stream:
        return read_bounded(stream, str(path))
