"""A STAC item for a map, with its classes in the classification extension."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.warp import transform_bounds, transform_geom

from geoinfer.batches.dates import stac_time
from geoinfer.grid import Grid
from geoinfer.maps.header import MapHeader
from geoinfer.maps.mosaic_grid import LON_LAT, outline
from geoinfer.version import __version__

EXTENSIONS = ("classification/v2.0.0", "processing/v1.2.0", "projection/v2.0.0")
COG = "image/tiff; application=geotiff; profile=cloud-optimized"
ASSETS = {"map": (COG, "data"), "confidence": (COG, "metadata"), "preview": ("image/png", "thumbnail")}


def write_item(path: Path, header: MapHeader, summary: dict[str, Any]) -> None:
    """Its assets lie beside it, so the folder can be moved or uploaded as it is."""
    grid, now = header.grid, stac_time(datetime.now(UTC))
    assets: dict[str, dict[str, Any]] = {
        role: {"href": f"./{Path(summary['files'][role]).name}", "type": kind, "roles": [use]}
        for role, (kind, use) in ASSETS.items()
        if role in summary["files"]
    }
    assets["map"] |= {"data_type": "uint8", "nodata": 0, "classification:classes": _classes(header, summary)}
    model = "{MODEL_NAME} (SHA-256 {MODEL_SHA256})".format_map(header.provenance)
    properties = {
        **_times(summary["acquired"], now),
        "created": now,
        "processing:software": {"geoinfer": __version__},
        "processing:lineage": f"Classified by the model {model}.",
        **_projection(grid),
    }
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "stac_extensions": [f"https://stac-extensions.github.io/{name}/schema.json" for name in EXTENSIONS],
        "id": path.stem,
        **_footprint(grid),
        "properties": properties,
        "links": [],
        "assets": assets,
    }
    path.write_text(json.dumps(item, indent=1), encoding="utf-8")


def _classes(header: MapHeader, summary: dict[str, Any]) -> list[dict[str, Any]]:
    rows = {row["code"]: row for row in summary["classes"]}
    return (
        [{"value": 0, "name": "nodata", "title": "No data or cloud", "nodata": True}]
        + [
            {
                "value": entry.code,
                "name": re.sub(r"[^0-9A-Za-z_-]", "_", entry.name),  # all that the extension allows
                "title": entry.name,
                "color_hint": entry.colour[1:].upper(),
                "count": rows[entry.code]["pixels"],
                "percentage": round(100 * rows[entry.code]["share"], 4),
            }
            for entry in header.legend
        ]
    )


def _times(acquired: str | None, now: str) -> dict[str, str | None]:
    """`acquired` is a time, or two with a slash between them."""
    if acquired is None:
        return {
            "datetime": now,
            "description": "The date of the imagery is unknown; datetime is that of the map.",
        }
    start, _, end = acquired.partition("/")
    return {"datetime": None, "start_datetime": start, "end_datetime": end} if end else {"datetime": start}


def _projection(grid: Grid) -> dict[str, Any]:
    fields = {"proj:code": None, "proj:shape": grid.shape, "proj:transform": grid.transform[:6]}
    if grid.crs is None:
        return fields
    authority = grid.crs.to_authority(confidence_threshold=100)
    return fields | (
        {"proj:code": ":".join(authority)}
        if authority
        else {"proj:wkt2": grid.crs.to_wkt(version="WKT2_2019")}
    )


def _footprint(grid: Grid) -> dict[str, Any]:
    if grid.crs is None or grid.pixel_size is None:
        return {"geometry": None}
    xs, ys = outline(grid, grid.crs)
    # GeoJSON's rings run anticlockwise. GDAL cuts one that crosses the antimeridian.
    ring = np.column_stack([xs, ys])[:: 1 if grid.transform.determinant < 0 else -1]
    return {
        "geometry": transform_geom(
            grid.crs, LON_LAT, {"type": "Polygon", "coordinates": [ring.tolist()]}, precision=7
        ),
        "bbox": transform_bounds(grid.crs, LON_LAT, xs.min(), ys.min(), xs.max(), ys.max()),
    }
