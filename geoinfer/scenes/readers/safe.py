"""ESA's Sentinel-2 products, L1C and L2A, as a SAFE folder or its zip."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from geoinfer.errors import SceneError
from geoinfer.scenes import sentinel2
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.readers.band_files import join_bands, report_missing
from geoinfer.scenes.readers.band_folder import band_files, stated_metres
from geoinfer.scenes.readers.band_tags import number
from geoinfer.scenes.readers.markup import parse_xml
from geoinfer.scenes.readers.package import Package
from geoinfer.scenes.readers.raster import read_raster


def is_product_metadata(path: str) -> bool:
    return bool(re.fullmatch(r"MTD_MSIL(1C|2A)\.xml", PurePosixPath(path).name))


def is_product(package: Package) -> bool:
    return any(map(is_product_metadata, package.paths))


def read_product(package: Package, options: ReadOptions) -> Delivery:
    metadata, *others = filter(is_product_metadata, package.paths)
    if others:
        raise SceneError(f"{package.source} holds several products. Unzip it and use `geoinfer batch`.")
    root = parse_xml(package.read_metadata(metadata), f"{package.source}/{metadata}")
    paths = _band_paths(package, options, is_surface=metadata.endswith("2A.xml"))
    delivery = join_bands(
        {label: read_raster(package.locate(path)) for label, path in paths.items()},
        name=package.name,
        source=package.source,
        files=() if package.members else (str((package.root / metadata).absolute()),),
        platform="Sentinel-2",
        metadata=PurePosixPath(metadata).name,
        trust="original",
    )
    quantification = (
        _number(root, "BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE") or sentinel2.QUANTIFICATION
    )
    added = _added_offsets(root)
    layers = tuple(
        replace(layer, nodata=0, scale=1 / quantification, offset=added[layer.label] / quantification)
        if layer.label in added
        else layer
        for layer in delivery.layers
    )
    return replace(delivery, layers=layers)


def _band_paths(package: Package, options: ReadOptions, *, is_surface: bool) -> dict[str, str]:
    images = [path for path in package.paths if "QI_DATA" not in path]
    files = band_files(images)
    if files and max(Counter(label for label, _ in files).values()) > 1:
        raise SceneError(f"{package.source} holds several tiles. Download them as single-tile products.")
    # L2A repeats each band at coarser sizes, which must not stand in for a lost file.
    found = {label: path for label, path in files if stated_metres(path) <= sentinel2.METRES.get(label, 60)}
    wanted = [band for band in sentinel2.BANDS if not (is_surface and band == "B10")]
    if is_surface and (options.cloud_mask or "SCL" in found):
        wanted.append("SCL")
    report_missing(package.source, {label: label for label in wanted if label not in found})
    return {label: found[label] for label in wanted if label in found}


def _added_offsets(root: Element) -> dict[str, float]:
    """`band_id` counts from 0 in ESA's order, also in L2A, which has no B10."""
    listed = {
        element.get("band_id"): number(element.text)
        for tag in ("RADIO_ADD_OFFSET", "BOA_ADD_OFFSET")
        for element in root.iterfind(f".//{{*}}{tag}")
    }
    usual = sentinel2.offset_of_baseline(_number(root, "PROCESSING_BASELINE") or 0)
    stated = {band: listed.get(str(index)) for index, band in enumerate(sentinel2.BANDS)}
    return {band: usual if offset is None else offset for band, offset in stated.items()}


def _number(root: Element, *tags: str) -> float | None:
    values = (number(root.findtext(f".//{{*}}{tag}")) for tag in tags)
    return next((value for value in values if value and value > 0), None)
