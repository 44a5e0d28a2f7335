"""What a raster's tags say about its bands."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rasterio.io import DatasetReader

from geoinfer.scenes import sentinel2
from geoinfer.scenes.pixels.layers import Layer
from geoinfer.scenes.pixels.store import Store

_NAME_TAGS = ("bandname", "band_name", "name", "long_name", "description")
_WAVELENGTH_TAGS = ("wavelength", "central_wavelength", "center_wavelength", "central_wavelength_um")
_PLATFORM_TAGS = (
    "spacecraft_name",
    "datatake_1_spacecraft_name",
    "spacecraft_id",
    "platform",
    "constellation",
)
_WAVELENGTH_IN_LABEL = re.compile(
    r"\(?(\d+(?:\.\d+)?) ?(?:nm|[uµ]m|(?:nano|micro)met\w*)\b\)?", re.IGNORECASE
)
_LANDSAT_PRODUCT = re.compile(r"L[CEOT]0[4-9]_|HLS\.L30")


def describe_bands(store: Store, dataset: DatasetReader) -> Iterator[Layer]:
    shared = _lower_keys(dataset.tags())
    columns = dataset.descriptions, dataset.colorinterp, dataset.nodatavals, dataset.scales, dataset.offsets
    for index, (description, colour, nodata, scale, offset) in enumerate(zip(*columns, strict=True)):
        tags = _lower_keys(dataset.tags(index + 1) | dataset.tags(index + 1, ns="IMAGERY"))
        # GDAL's Sentinel-2 driver is right in BANDNAME, and not always in the description.
        label = tags.get("bandname") or description or _first(tags, _NAME_TAGS)
        in_label = _WAVELENGTH_IN_LABEL.search(label)
        added = number(_first(shared | tags, ("boa_add_offset", "radio_add_offset")))
        yield Layer(
            store,
            index,
            label=_WAVELENGTH_IN_LABEL.sub("", label).strip(),
            colour=colour.name,
            wavelength=nanometres(_first(tags, _WAVELENGTH_TAGS) or (in_label and in_label[1])),
            nodata=nodata,
            scale=scale if 0 < scale != 1 and math.isfinite(scale) else None,
            offset=number(offset) or (None if added is None else added / sentinel2.QUANTIFICATION),
            is_bad=number(tags.get("bbl")) == 0,
        )


def stated_platform(tags: Mapping[str, Any], file_name: str = "") -> str:
    stated = str(_first(_lower_keys(tags), _PLATFORM_TAGS))
    return stated or ("Landsat" if _LANDSAT_PRODUCT.match(file_name) else "")


def number(text: Any) -> float | None:
    try:
        value = float(text)
    except (TypeError, ValueError):
        return None
    return value if math.isfinite(value) else None


def nanometres(text: Any) -> float | None:
    """No optical band lies between 20 micrometres and 100 nm, so the size tells the unit."""
    value = number(text)
    if value is None or value <= 0:
        return None
    return round(value * 1000, 6) if value < 20 else value


def _lower_keys(tags: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in tags.items()}


def _first(tags: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((tags[key] for key in keys if key in tags), "")
