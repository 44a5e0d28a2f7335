"""Which reader a source needs. The readers of rarer forms are imported on use, for a quick start."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from geoinfer.errors import SceneError
from geoinfer.paths import expand_home
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.pixels.location import Location, is_url, without_query
from geoinfer.scenes.readers import envi, safe
from geoinfer.scenes.readers.band_folder import read_band_folder
from geoinfer.scenes.readers.cube import read_cube
from geoinfer.scenes.readers.package import Package
from geoinfer.scenes.readers.raster import read_raster
from geoinfer.scenes.readers.sidecars import first_bytes, locate_file
from geoinfer.scenes.readers.suffixes import ITEM_SUFFIXES, WINDOWED_SUFFIXES
from geoinfer.scenes.readers.vrt import is_vrt, read_vrt


def deliver(source: Any, options: ReadOptions) -> Delivery:
    if not isinstance(source, str | os.PathLike):
        return _deliver_object(source, options)
    text = os.fspath(source)
    if is_url(text):
        return _deliver_url(text, options)
    path = expand_home(text)
    try:
        if not text or not path.exists():
            raise SceneError(_explain_absence(text))
        return _deliver_folder(path, options) if path.is_dir() else _deliver_file(path, options)
    except OSError as error:
        raise SceneError(
            f"Cannot read {error.filename or path}: {error.strerror or error}. Check its permissions."
        ) from error


def _deliver_object(source: Any, options: ReadOptions) -> Delivery:
    if hasattr(source, "dims"):
        from geoinfer.scenes.readers.data_array import read_data_array

        return read_data_array(source)
    if hasattr(source, "assets"):
        from geoinfer.scenes.readers.stac import read_item_object

        return read_item_object(source, options)
    raise SceneError(
        f"A {type(source).__name__} is not a scene. Give a path, a URL, an xarray.DataArray or a pystac.Item."
    )


def _deliver_url(url: str, options: ReadOptions) -> Delivery:
    location = Location.of_url(url)
    if PurePosixPath(urlsplit(url).path).suffix.lower() not in WINDOWED_SUFFIXES:
        from geoinfer.scenes.readers.stac import download_json, read_item

        if (content := download_json(location)) is not None:
            return read_item(content, location.source, url, options)
    return read_raster(location)


def _deliver_folder(folder: Path, options: ReadOptions) -> Delivery:
    # Unzipping a product often wraps it in a second folder.
    inner = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    if len(inner) == 1 and inner[0].is_dir() and inner[0].suffix.upper() == ".SAFE":
        folder = inner[0]
    return _deliver_package(Package.of_folder(folder), options)


def _deliver_package(package: Package, options: ReadOptions) -> Delivery:
    if safe.is_product(package):
        return safe.read_product(package, options)
    rasters = [path for path in package.paths if path.lower().endswith(WINDOWED_SUFFIXES)]
    if package.members is not None and len(rasters) == 1:
        return read_raster(package.locate(rasters[0]))
    return read_band_folder(package)


def _deliver_file(path: Path, options: ReadOptions) -> Delivery:
    location = locate_file(path)
    suffix, start = path.suffix.lower(), first_bytes(path)
    if suffix == ".zip":
        return _deliver_package(Package.of_zip(path), options)
    if suffix in (".npy", ".mat"):
        return read_cube(location)
    if suffix == ".hdr":
        return read_raster(locate_file(envi.find_binary(path)), envi.amend)
    if safe.is_product_metadata(path.name) or path.name == "manifest.safe":
        return _deliver_package(Package.of_folder(path.parent), options)
    if suffix in ITEM_SUFFIXES:
        from geoinfer.scenes.readers.stac import read_item_file

        return read_item_file(path, options)
    return read_vrt(path) if is_vrt(start) else read_raster(location, envi.amend)


def _explain_absence(text: str) -> str:
    if re.match(r"/vsi|\w{2,}://", text):
        return (
            f"{without_query(text)} is not a local path or an http(s) address. "
            "Download it, or give its https address."
        )
    return f"{text or 'The scene'} does not exist. Check the path."
