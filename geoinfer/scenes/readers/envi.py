"""ENVI: a raw binary beside a text header, of which GDAL leaves some fields unused."""

import glob
import gzip
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from geoinfer.errors import SceneError
from geoinfer.scenes import limits
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.readers.band_tags import number

_BINARY_SUFFIXES = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi", ".cube", ".gz")


def find_binary(header: Path) -> Path:
    found = [
        path
        for path in sorted(header.parent.glob(f"{glob.escape(header.stem)}*"))
        if path.name[len(header.stem) :].lower() in _BINARY_SUFFIXES and path.is_file()
    ]
    if len(found) != 1:
        problem = (
            f"could describe {' or '.join(path.name for path in found)}"
            if found
            else "has no binary beside it"
        )
        raise SceneError(
            f"The header {header} {problem}. Name the binary itself, with this header next to it."
        )
    return found[0]


def amend(dataset: DatasetReader, delivery: Delivery) -> Delivery:
    if dataset.driver != "ENVI":
        return delivery
    header = {key.lower(): value for key, value in dataset.tags(ns="ENVI").items()}
    _check_length(dataset, header, delivery)
    if dataset.transform.is_identity and any(re.search("map.*info", key) for key in header):
        raise SceneError(
            f"{delivery.source}: the header's `map info` line cannot be read. Mend or remove it."
        )
    factor = number(header.get("reflectance_scale_factor")) or 0
    flags = [number(flag) for flag in header.get("bbl", "").strip("{} ").split(",")]
    if "bbl" in header and len(flags) != dataset.count:
        raise SceneError(
            f"{delivery.source}: the header's bbl lists {len(flags)} bands of {dataset.count}. Mend it."
        )
    layers = tuple(
        replace(
            layer,
            scale=(layer.scale or 1) / factor if factor > 0 else layer.scale,
            is_bad="bbl" in header and flags[layer.index] == 0,
        )
        for layer in delivery.layers
    )
    return replace(
        delivery,
        layers=layers,
        files=tuple(dict.fromkeys((*delivery.files, *dataset.files))),
        platform=header.get("sensor_type", ""),
        metadata="the ENVI header",
    )


def _check_length(dataset: DatasetReader, header: dict[str, str], delivery: Delivery) -> None:
    """GDAL reads the missing end of a binary as zeros."""
    path = Path(delivery.files[0])
    needed = dataset.count * dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    needed += int(number(header.get("header_offset")) or 0)
    if number(header.get("file_compression")) == 1:
        limits.check_bytes(
            delivery.source, "unpacking it", needed, limits.MAX_UNPACKED_BYTES, "Use gunzip first."
        )
        try:
            with gzip.open(path) as stream:
                length = stream.seek(needed)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise SceneError(
                f"{delivery.source} is truncated or damaged ({error}). Copy it again."
            ) from error
    else:
        length = path.stat().st_size
    if length < needed:
        raise SceneError(
            f"{delivery.source} is truncated: its header says {needed:,} bytes, and it holds {length:,}. "
            "Copy or download it again."
        )
