"""Joining finished tiles into a map's files."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from geoinfer.grid import Box
from geoinfer.maps.cog import cog_writer
from geoinfer.maps.header import MapHeader, MapPaths
from geoinfer.maps.legend import write_category_names
from geoinfer.maps.preview import Preview
from geoinfer.maps.store import TileStore
from geoinfer.maps.tally import Tally


def assemble(
    header: MapHeader, store: TileStore, boxes: Sequence[Box], paths: MapPaths, threads: int
) -> dict[str, Any]:
    """Write the rasters, legend and preview, and give the area of each class."""
    # The preview needs no GDAL, so it can be drawn while the rasters are compressed.
    with ThreadPoolExecutor(1) as pool:
        summary = pool.submit(_survey, header, store, boxes, paths.preview)
        with cog_writer(paths.classes, header.grid, "class", header.tags, header.legend, threads) as write:
            for box in boxes:
                write(box, store.get(box).classes)
        if header.has_confidence:
            with cog_writer(
                paths.confidence, header.grid, "confidence (%)", header.provenance, (), threads
            ) as write:
                for tile in map(store.get, boxes):
                    assert tile.confidence is not None
                    write(tile.box, tile.confidence)
        write_category_names(paths.legend, header.legend)
        return summary.result()


def _survey(header: MapHeader, store: TileStore, boxes: Sequence[Box], preview_path: Path) -> dict[str, Any]:
    tally, preview = Tally(header), Preview(header)
    for tile in map(store.get, boxes):
        tally.add(tile)
        preview.add(tile)
    summary = tally.summary()
    preview.save(preview_path, summary["classes"])
    return summary
