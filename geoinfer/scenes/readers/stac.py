"""A STAC item, in a file, at a URL or from pystac. Only its assets are opened, never its links."""

import base64
import codecs
import http.client
import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from geoinfer.errors import SceneError
from geoinfer.scenes import limits, sentinel2
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.meaning.labels import is_auxiliary, mask_kind
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.pixels.layers import Layer
from geoinfer.scenes.pixels.location import Location, is_url, without_query
from geoinfer.scenes.readers.band_files import join_bands, report_missing
from geoinfer.scenes.readers.band_folder import stated_metres
from geoinfer.scenes.readers.band_tags import nanometres, number
from geoinfer.scenes.readers.raster import read_raster
from geoinfer.scenes.readers.sidecars import locate_file
from geoinfer.validation import describe_faults

_TIMEOUT_SECONDS = 30
_CONNECTIONS = 8
_REMOVED_FLAG = "earthsearch:boa_offset_applied"


def _field(*names: str, default: Any = None) -> Any:
    """STAC 1.1 moved these fields, and both versions are in use."""
    return Field(default, validation_alias=AliasChoices(*names))


class _Band(BaseModel):
    name: str = ""
    common_name: str = _field("common_name", "eo:common_name", default="")
    wavelength: float | None = _field("center_wavelength", "eo:center_wavelength")
    scale: float | None = _field("scale", "raster:scale")
    offset: float | None = _field("offset", "raster:offset")
    nodata: float | None = None


class _Asset(_Band):
    href: str
    type: str | None = None
    alternate: dict[str, dict[str, Any]] = {}
    spectral: list[_Band] = _field("eo:bands", "bands", default=[])
    stored: list[_Band] = _field("raster:bands", "bands", default=[])

    @property
    def address(self) -> str:
        """Copernicus gives a bucket first, and the web address as an alternative."""
        others = (str(other.get("href")) for other in self.alternate.values())
        return next(filter(is_url, others), self.href) if _is_bucket(self.href) else self.href

    @property
    def is_raster(self) -> bool:
        return bool(re.search(r"tiff|jp2|\.tif", f"{self.type} {self.href}", re.IGNORECASE))


class _Item(BaseModel):
    type: Literal["Feature"]
    id: str
    collection: str | None = None
    properties: dict[str, Any] = {}
    assets: dict[str, _Asset] = Field(max_length=limits.MAX_BANDS)


def is_item(path: Path) -> bool:
    """By its words alone, so that a damaged item is reported and not passed over."""
    with path.open("rb") as stream:
        content = stream.read(limits.MAX_METADATA_BYTES)
    return all(word in content for word in (b'"stac_version"', b'"Feature"')) and b'"features"' not in content


def download_json(location: Location) -> bytes | None:
    """The document at a URL, or None if it is not JSON."""
    try:
        with urllib.request.urlopen(web_request(location.address), timeout=_TIMEOUT_SECONDS) as response:
            start = response.read(64)
            if not start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
                return None
            return start + limits.read_bounded(response, location.source)
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = location.without_secrets(str(error))
        raise SceneError(
            f"Cannot fetch {location.source}: {cause}. Check the address and the connection."
        ) from None


def web_request(url: str) -> urllib.request.Request:
    """urllib would take `user:password@` for a part of the host's name."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    if login:
        token = base64.b64encode(unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    return request


def read_item_file(path: Path, options: ReadOptions) -> Delivery:
    delivery = read_item(limits.read_metadata(path), str(path), str(path), options)
    return replace(delivery, files=(str(path.absolute()), *delivery.files))


def read_item_object(item: Any, options: ReadOptions) -> Delivery:
    # Rewriting the links would make pystac fetch the item's catalogue.
    return read_item(
        item.to_dict(transform_hrefs=False), f"STAC item {item.id}", item.get_self_href() or "", options
    )


def read_item(content: bytes | dict[str, Any], source: str, base: str, options: ReadOptions) -> Delivery:
    """`base` is the path or URL from which relative addresses start."""
    item = _parse(content, source)
    assets = _choose_assets(item, source, options)
    addresses = {label: _resolve(asset, source, base) for label, asset in assets.items()}
    lost = {
        label: str(path) for label, path in addresses.items() if isinstance(path, Path) and not path.exists()
    }
    report_missing(source, lost)
    locations = {
        label: locate_file(address) if isinstance(address, Path) else Location.of_url(address)
        for label, address in addresses.items()
        if label not in lost
    }
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        parts = dict(zip(locations, pool.map(read_raster, locations.values()), strict=True))
    for label, part in parts.items():
        parts[label] = replace(
            part, layers=tuple(_annotate(layer, assets[label], item) for layer in part.layers)
        )
    fields: dict[str, Any] = {
        "name": re.sub(r"[^\w.-]", "_", item.id).strip(".")[:150] or "item",
        "source": source,
        "platform": _platform(item),
        "metadata": "the STAC item",
        # Earth Search, which sets this flag, takes the offset off most scenes and still lists it.
        "trust": "claimed" if _REMOVED_FLAG in item.properties else "original",
        "offset_is_removed": item.properties.get(_REMOVED_FLAG) is True,
    }
    return replace(parts[""], **fields) if "" in parts else join_bands(parts, **fields)


def _parse(content: bytes | dict[str, Any], source: str) -> _Item:
    try:
        return _Item.model_validate(json.loads(content) if isinstance(content, bytes) else content)
    except ValidationError as error:
        raise SceneError(
            f"{source} is not one STAC item ({describe_faults(error)}). "
            "Give a single item; `geoinfer batch` takes many."
        ) from error
    except (ValueError, RecursionError) as error:
        raise SceneError(f"{source} is not valid JSON ({error}). Download the item again.") from error


def _choose_assets(item: _Item, source: str, options: ReadOptions) -> dict[str, _Asset]:
    """The best asset for each band, by its label; or, under no label, one asset that holds them all."""
    rasters = {key: asset for key, asset in item.assets.items() if asset.is_raster}
    ranked = sorted(rasters, key=lambda key: (_is_bucket(rasters[key].address), stated_metres(key), len(key)))
    best: dict[str, str] = {}
    for key in ranked:
        label = _label(key, rasters[key], is_sentinel2=sentinel2.is_platform(_platform(item)))
        if label and (options.cloud_mask or not mask_kind(label)):
            best.setdefault(label, key)
    if sum(not is_auxiliary(label) for label in best) > 1:
        labels = {key: label for label, key in best.items()}
        return {labels[key]: asset for key, asset in rasters.items() if key in labels}
    stacks = [key for key in rasters if not is_auxiliary(key)] or [key for key in rasters if key == "visual"]
    if len(stacks) != 1:
        raise SceneError(
            f"{source} has no GeoTIFF or JPEG 2000 assets named as bands (it has: "
            f"{', '.join(item.assets) or 'none'}). Give the address of the image itself."
        )
    return {"": rasters[stacks[0]]}


def _label(key: str, asset: _Asset, *, is_sentinel2: bool) -> str | None:
    if is_auxiliary(key) or len(asset.spectral) > 1:
        return mask_kind(key)
    for name in (key, *(name for band in asset.spectral for name in (band.name, band.common_name))):
        if numbered := sentinel2.numbered_name(name):
            return numbered
        if common := sentinel2.common_name(name):
            return sentinel2.COMMON_NAMES[common] if is_sentinel2 else common
    return key.upper() if key.lower() in ("vv", "vh", "hh", "hv") else None


def _resolve(asset: _Asset, source: str, base: str) -> str | Path:
    address = asset.address
    if is_url(base) and not _is_bucket(address):
        address = urljoin(base, address)
    if is_url(address):
        return address
    # An item from the network has no business with this computer's files.
    if is_url(base) or _is_bucket(address):
        raise SceneError(
            f"{source} keeps a band at {without_query(address)}, and only http(s) addresses are followed. "
            "Download the bands into a folder and give that."
        )
    is_file_url = address.startswith("file://")
    return Path(base).parent / (
        urllib.request.url2pathname(urlsplit(address).path) if is_file_url else address
    )


def _annotate(layer: Layer, asset: _Asset, item: _Item) -> Layer:
    entries = [bands[layer.index] for bands in (asset.stored, asset.spectral) if layer.index < len(bands)]

    def stated(field: str) -> Any:
        values = (getattr(entry, field) for entry in (*entries, asset))
        return next((value for value in values if value not in (None, "")), None)

    scale, offset, nodata = number(stated("scale")), number(stated("offset")), stated("nodata")
    baseline = number(
        item.properties.get("s2:processing_baseline", item.properties.get("processing:version"))
    )
    if offset is None and baseline and sentinel2.is_platform(_platform(item)):
        offset = sentinel2.offset_of_baseline(baseline) / sentinel2.QUANTIFICATION
    return replace(
        layer,
        label=stated("name") or stated("common_name") or layer.label,
        wavelength=nanometres(stated("wavelength")) or layer.wavelength,
        scale=scale if scale and 0 < scale != 1 else layer.scale,
        offset=layer.offset if offset is None else offset,
        nodata=layer.nodata if nodata is None else nodata,
    )


def _platform(item: _Item) -> str:
    return " ".join(
        str(part)
        for part in (item.collection, *map(item.properties.get, ("platform", "constellation")))
        if part
    )


def _is_bucket(address: str) -> bool:
    return bool(re.match(r"/vsi|(?!https?:|file:)\w{2,}://", address, re.IGNORECASE))
