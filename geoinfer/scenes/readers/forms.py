"""Which reader a source needs."""

from pathlib import Path
from typing import Any

from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.readers.band_folder import holds_one_scene, read_band_folder
from geoinfer.scenes.readers.package import Package
from geoinfer.scenes.readers.raster import read_raster
from geoinfer.scenes.readers.sidecars import locate_file


def deliver(source: Any, options: ReadOptions) -> Delivery:
    path = Path(source)
    if path.is_dir():
        return read_band_folder(Package.of_folder(path))
    return read_raster(locate_file(path))


def is_scene(path: Path) -> bool:
    return holds_one_scene(Package.of_folder(path))
