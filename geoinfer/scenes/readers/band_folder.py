"""A folder or zip with one file per band."""

import os
import re
from collections import Counter
from pathlib import PurePosixPath

from geoinfer.errors import SceneError
from geoinfer.scenes import sentinel2
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.meaning.labels import is_auxiliary, mask_kind
from geoinfer.scenes.readers.band_files import join_bands
from geoinfer.scenes.readers.package import Package
from geoinfer.scenes.readers.raster import read_raster

_SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".png")
_RESOLUTION = re.compile(r"(?<![a-z0-9])r?([126]0)m(?![a-z0-9])", re.IGNORECASE)
_POLARISATION = re.compile(r"(?<![a-z0-9])(vv|vh|hh|hv)$", re.IGNORECASE)


def band_files(package: Package) -> list[tuple[str, str]]:
    """Label and path of each band, finest copy only. A label repeats if several scenes lie together."""
    paths = [path for path in package.paths if path.lower().endswith(_SUFFIXES) and ".map." not in path]
    stems = [_RESOLUTION.sub("", PurePosixPath(path).stem).strip("_-. ") for path in paths]
    # What all the names share is the product's name, in which `red` or `cloud` means nothing.
    shared = len(re.sub(r"[a-zA-Z0-9]*$", "", os.path.commonprefix(stems))) if len(stems) > 1 else 0
    found = [
        (label, _metres(path), path)
        for path, stem in zip(paths, stems, strict=True)
        if (label := _label(stem[shared:]))
    ]
    finest: dict[str, int] = {}
    for label, metres, _ in found:
        finest[label] = min(metres, finest.get(label, metres))
    return [(label, path) for label, metres, path in found if metres == finest[label]]


def holds_one_scene(package: Package) -> bool:
    labels = [label for label, _ in band_files(package)]
    return len(labels) == len(set(labels)) > 1


def read_band_folder(package: Package) -> Delivery:
    files = band_files(package)
    if len(files) < 2:
        raise SceneError(
            f"{package.source} is neither a Sentinel-2 product nor a set of band files named like B04.tif. "
            "Name one scene in it, or use `geoinfer batch` on a folder of scenes."
        )
    label, count = Counter(label for label, _ in files).most_common(1)[0]
    if count > 1:
        first, second, *_ = (path for other, path in files if other == label)
        raise SceneError(
            f"{package.source} holds band {label} more than once ({first}, {second}). "
            "Put each scene in a folder of its own."
        )
    parts = {label: read_raster(package.locate(path)) for label, path in files}
    is_landsat = any(re.search("BQA|QA_PIXEL", path) for path in package.paths)
    platform = {"platform": "Landsat"} if is_landsat else {}
    return join_bands(parts, name=package.name, source=package.source, **platform)


def _label(stem: str) -> str | None:
    if kind := mask_kind(stem):
        return kind
    if is_auxiliary(stem):
        return None
    polarisation = _POLARISATION.search(stem)
    return (
        sentinel2.numbered_name(stem)
        or sentinel2.common_name(stem)
        or (polarisation and polarisation[1].upper())
    )


def _metres(path: str) -> int:
    stated = _RESOLUTION.findall(path)
    return int(stated[-1]) if stated else 0
