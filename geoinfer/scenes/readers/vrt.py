"""GDAL's virtual rasters. One can name any server, driver or Python code, so it is vetted first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from geoinfer.errors import SceneError
from geoinfer.scenes import limits
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.readers.band_folder import band_files
from geoinfer.scenes.readers.markup import parse_xml
from geoinfer.scenes.readers.raster import read_raster
from geoinfer.scenes.readers.sidecars import (
    JP2_SIGNATURES,
    TIFF_SIGNATURES,
    first_bytes,
    locate_file,
    raster_sidecars,
)

# GDAL matches names in any case, and takes an attribute for an element of the same name.
_SOURCE_NAMES = ("sourcefilename", "sourcedataset")
_PLAIN_CLASSES = ("vrtwarpeddataset", "vrtwarpedrasterband", "vrtsourcedrasterband", "vrtderivedrasterband")
_RUNS_CODE = ("pixelfunctioncode", "pixelfunctionlanguage")
_OPENS_MORE = (
    "rpctransformer",
    "geoloctransformer",
    "verticalshiftgrids",
    "arraysource",
    "destinationdataset",
)
_ADDRESS = re.compile(r"/vsi|\w://|root_path|overview_file", re.IGNORECASE)
_REMEDY = "If you trust it, save it as a GeoTIFF with gdal_translate and give that."


def is_vrt(start: bytes) -> bool:
    return b"<VRTDataset" in start.partition(b"\0")[0]


def read_vrt(path: Path) -> Delivery:
    sources: dict[Path, dict[int, int]] = {}
    root, _ = _vet(path, sources, depth=1)
    rasters = [source for source in sources if not is_vrt(first_bytes(source))]
    if not rasters:
        raise SceneError(f"{path} names no source files. Build it again with gdalbuildvrt.")
    # Opening each source applies the checks that GDAL, opening them by itself, would skip.
    parts = [read_raster(locate_file(raster)) for raster in rasters]
    for sidecar in (sidecar for source in (path, *sources) for sidecar in raster_sidecars(source)):
        read_raster(locate_file(sidecar))
    delivery = read_raster(locate_file(path, drivers=("VRT",)))
    # The blocks that matter are those of the sources, not the VRT's nominal ones.
    widest = max((part.base.store for part in parts), key=lambda store: store.shape)
    store = replace(
        delivery.base.store,
        block_shape=(
            min(widest.block_shape[0], delivery.grid.height),
            min(widest.block_shape[1], delivery.grid.width),
        ),
        interleaved=delivery.base.store.interleaved and widest.interleaved and widest.count > 1,
    )
    labels = _labels_from_files(root, path)
    layers = tuple(
        replace(layer, store=store, label=layer.label or labels.get(layer.index, ""))
        for layer in delivery.layers
    )
    files = [file for part in (delivery, *parts) for file in part.files]
    files += [str(source.absolute()) for source in sources]
    return replace(delivery, layers=layers, files=tuple(dict.fromkeys(files)))


def _vet(path: Path, sources: dict[Path, dict[int, int]], depth: int) -> tuple[Element, int]:
    """The VRT's XML, and the most rasters that one of its bands reads.

    `sources` gains every file that it reads, with that count for each depth at which it was vetted.
    """
    if depth > limits.MAX_VRT_DEPTH:
        raise SceneError(
            f"{path} is in a loop, or in VRTs nested over {limits.MAX_VRT_DEPTH} deep. {_REMEDY}"
        )
    content = limits.read_metadata(path)
    if b"<!" in content.replace(b"<!--", b"").replace(b"<![CDATA[", b""):
        raise SceneError(f"{path} declares XML entities, which no VRT needs. {_REMEDY}")
    root = parse_xml(content, str(path))
    _refuse_active_content(root, path)
    most = 0
    for band in root:
        count = 0
        for source in _sources(band, path):
            counts = sources.setdefault(source, {})
            if depth not in counts:
                counts[depth] = _vet_source(source, path, sources, depth)
            count += counts[depth]
            if max(count, len(sources)) > limits.MAX_VRT_SOURCES:
                raise SceneError(
                    f"{path} names more than {limits.MAX_VRT_SOURCES:,} sources. Use `geoinfer batch`."
                )
        most = max(most, count)
    return root, most


def _vet_source(source: Path, path: Path, sources: dict[Path, dict[int, int]], depth: int) -> int:
    if not source.exists():
        raise SceneError(f"{path} needs {source}, which is missing. Restore it, or build the VRT again.")
    locate_file(source)
    start = first_bytes(source)
    if is_vrt(start):
        return max(1, _vet(source, sources, depth + 1)[1])
    if not start.startswith(TIFF_SIGNATURES + JP2_SIGNATURES):
        raise SceneError(f"{path} reads {source}, which is not a GeoTIFF, JPEG 2000 or VRT file. {_REMEDY}")
    return 1


def _refuse_active_content(root: Element, path: Path) -> None:
    # The default domain of metadata is only ever text, and may well cite a licence's address.
    notes = {item for block in root.iter("Metadata") if not block.attrib for item in block.iterfind("MDI")}
    for element in root.iter():
        fields = [(_name(element.tag), element.text or "")] if element not in notes else []
        fields += [(_name(key), value) for key, value in element.attrib.items()]
        for name, text in fields:
            if name in _RUNS_CODE and text.strip().lower() != "c":
                raise SceneError(f"{path} holds Python code, which geoinfer never runs. {_REMEDY}")
            if _ADDRESS.search(text):
                raise SceneError(
                    f"{path} points beyond plain local files, which geoinfer does not follow. {_REMEDY}"
                )
            if name in _OPENS_MORE or (name == "subclass" and text.lower() not in _PLAIN_CLASSES):
                raise SceneError(f"{path} is not a plain stack, mosaic or warp of files. {_REMEDY}")
        if any(_name(key) in _SOURCE_NAMES for key in element.attrib):
            raise SceneError(f"{path} names a source in an attribute. {_REMEDY}")


def _sources(parent: Element, path: Path) -> Iterator[Path]:
    for element in parent.iter():
        if _name(element.tag) in _SOURCE_NAMES:
            text = element.text or ""
            flags = [value for key, value in element.attrib.items() if _name(key) == "relativetovrt"]
            # GDAL reads `DRIVER:...` and inline XML as connections, whether or not such a file exists.
            if len(element) or flags not in ([], ["0"], ["1"]) or re.search(r"^[^/\\]{2,}:|[<{]|^\s", text):
                raise SceneError(f"{path} reads from {text[:80]}, which is not a plain file name. {_REMEDY}")
            yield path.resolve().parent / text if flags == ["1"] else Path(text)


def _labels_from_files(root: Element, path: Path) -> dict[int, str]:
    """`gdalbuildvrt -separate` leaves the names of the bands in those of their files."""
    files = [next(_sources(band, path), Path()).name for band in root.iterfind("VRTRasterBand")]
    labels = {file: label for label, file in band_files(files)}
    return {index: labels[file] for index, file in enumerate(files)} if len(labels) == len(files) > 1 else {}


def _name(tag: str) -> str:
    return tag.rpartition("}")[2].lower()
