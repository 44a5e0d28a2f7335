"""A folder or zip with one file per band."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import PurePosixPath

from geoinfer.errors import SceneError
from geoinfer.scenes import sentinel2
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.meaning.labels import is_auxiliary, mask_kind
from geoinfer.scenes.readers import envi
from geoinfer.scenes.readers.band_files import join_bands
from geoinfer.scenes.readers.package import Package
from geoinfer.scenes.readers.raster import read_raster

_SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".png")
_RESOLUTION = re.compile(r"(?<![a-z0-9])r?([126]0)m(?![a-z0-9])", re.IGNORECASE)
_POLARISATION = re.compile(r"(?<![a-z0-9])(vv|vh|hh|hv)$", re.IGNORECASE)


def band_files(paths: Sequence[str]) -> list[tuple[str, str]]:
    """Label and path of each band, finest copy only. A label repeats if several scenes lie together."""
    paths = [path for path in paths if path.lower().endswith(_SUFFIXES) and ".map." not in path]
    words = [re.findall(r"[^\W_]+", _RESOLUTION.sub("", PurePosixPath(path).stem)) for path in paths]
    # The words that all the names begin with are the product's, and `red` or `cloud` there means nothing.
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))))
    found = [
        (label, stated_metres(path), path)
        for path, name in zip(paths, words, strict=True)
        if (label := _label("_".join(name[shared:])) or sentinel2.numbered_name("_".join(name[-2:])))
        and (mask_kind(label) or not is_auxiliary("_".join(name[shared:])))
    ]
    finest: dict[str, int] = {}
    for label, metres, _ in found:
        finest[label] = min(metres, finest.get(label, metres))
    return [(label, path) for label, metres, path in found if metres == finest[label]]


def stated_metres(path: str) -> int:
    """The pixel size in a name such as B04_10m, or 0."""
    stated = _RESOLUTION.findall(path)
    return int(stated[-1]) if stated else 0


def holds_bands(package: Package) -> bool:
    """Names alone could be those of whole scenes, such as red_river.tif and green_bay.tif."""
    files = dict(band_files(package.paths))
    if len(files) < 2:
        return False
    for path in files.values():
        with suppress(SceneError):
            return len(read_raster(package.locate(path)).layers) == 1
    return True


def read_band_folder(package: Package) -> Delivery:
    files = band_files(package.paths)
    if len(dict(files)) < 2:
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
    parts = {label: read_raster(package.locate(path), envi.amend) for label, path in files}
    is_landsat = any(re.search("BQA|QA_PIXEL", path) for path in package.paths)
    platform = "Landsat" if is_landsat else next(iter(parts.values())).platform
    return join_bands(parts, name=package.name, source=package.source, platform=platform)


def _label(name: str) -> str | None:
    polarisation = _POLARISATION.search(name)
    band = sentinel2.numbered_name(name) or sentinel2.common_name(name)
    return mask_kind(name) or band or (polarisation[1].upper() if polarisation else None)
