"""From tile tasks to a map's files, which appear whole or not at all."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoinfer.engine.execution import run_tasks, usable_cpus
from geoinfer.engine.tile import ClassTile
from geoinfer.errors import OutputError, SceneError
from geoinfer.grid import Box
from geoinfer.maps.cog import cog_writer
from geoinfer.maps.header import MapHeader, MapPaths
from geoinfer.maps.legend import write_category_names
from geoinfer.maps.polygons import check_polygons, write_polygons
from geoinfer.maps.preview import Preview
from geoinfer.maps.store import open_store
from geoinfer.maps.tally import Tally
from geoinfer.outputs import check_target, publish, staged, writing

if TYPE_CHECKING:
    from dask.delayed import Delayed

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class MapSource:
    """A map that is yet to be computed."""

    header: MapHeader
    boxes: Sequence[Box]
    tasks: Callable[[Sequence[Box]], Sequence[Delayed]]
    fingerprint: str
    name: str
    inputs: Sequence[str | Path] = ()


@dataclass(frozen=True)
class WriteOptions:
    overwrite: bool = False
    vector: Path | None = None
    min_area: float | None = None
    workers: int | None = None


def write_tiles(
    source: MapSource, path: Path, options: WriteOptions, progress: Progress = lambda done, total: None
) -> dict[str, Any]:
    """Compute the tiles that no earlier run left, write the map's files, and return their summary."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(f"Cannot write a map to {path}: it is a GeoTIFF, so end its name in .tif.")
    paths, header = MapPaths(path), source.header
    files = {"map": path, "legend": paths.legend, "preview": paths.preview}
    if header.has_confidence:
        files["confidence"] = paths.confidence
    if options.vector is not None:
        check_polygons(options.vector, header, options.min_area)
        files["vector"] = options.vector

    with open_store(path, source.fingerprint) as store:
        # A run killed while it moved its files into place has left files that are this job's own.
        overwrite = options.overwrite or store.publishing_mark.exists()
        for file in files.values():
            check_target(file, overwrite, source.inputs)
        # Left in place, these would pass for parts of the new map.
        stale = [paths.confidence, path.with_name(path.name + ".ovr")]
        for file in stale:
            check_target(file, overwrite, source.inputs)

        pending = [box for box in source.boxes if not store.has(box)]
        finished = itertools.count(len(source.boxes) - len(pending) + 1)

        def receive(tile: ClassTile) -> None:
            store.put(tile)
            progress(next(finished), len(source.boxes))

        with ExitStack() as stack, writing(path):
            vector = options.vector and stack.enter_context(staged(options.vector, overwrite))
            run_tasks(source.tasks(pending), receive, options.workers)
            ready = MapPaths(store.fresh_folder("ready") / path.name)
            tally = _assemble(source, (store.get(box) for box in source.boxes), ready, options)
            if vector is not None:
                write_polygons(vector, ready.classes, header, options.min_area)
            for file in files.values():
                check_target(file, overwrite)
            store.publishing_mark.touch()
            stack.close()
            for file in stale:
                file.unlink(missing_ok=True)
            publish(ready.classes.parent, path, overwrite)
    counts = {"tiles": len(source.boxes), "tiles_resumed": len(source.boxes) - len(pending)}
    return {"files": {role: str(file) for role, file in files.items()}} | tally | counts


def _assemble(
    source: MapSource, tiles: Iterable[ClassTile], paths: MapPaths, options: WriteOptions
) -> dict[str, Any]:
    header, threads = source.header, options.workers or usable_cpus()
    tally, preview = Tally(header), Preview(header)
    with ExitStack() as stack:
        write_classes = stack.enter_context(
            cog_writer(paths.classes, header.grid, "class", header.tags, header.legend, threads)
        )
        if header.has_confidence:
            write_confidence = stack.enter_context(
                cog_writer(paths.confidence, header.grid, "confidence (%)", header.provenance, (), threads)
            )
        for tile in tiles:
            write_classes(tile.box, tile.classes)
            if tile.confidence is not None:
                write_confidence(tile.box, tile.confidence)
            tally.add(tile)
            preview.add(tile)
        if not tally.has_data:
            raise SceneError(
                f"{source.name} has no valid pixels in the area to map: all are nodata. "
                "Check the download, or the area that was asked for."
            )
    summary = tally.summary()
    write_category_names(paths.legend, header.legend)
    preview.save(paths.preview, summary["classes"])
    return summary
