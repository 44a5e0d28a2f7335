"""From tile tasks to a map's files, which appear whole or not at all."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoinfer.engine.execution import Runner, Threads, usable_cpus
from geoinfer.engine.tile import ClassTile
from geoinfer.errors import OutputError, SceneError
from geoinfer.grid import Box
from geoinfer.maps.assembly import assemble
from geoinfer.maps.header import MapHeader, MapPaths
from geoinfer.maps.polygons import check_polygons, index_files, write_polygons
from geoinfer.maps.store import open_store
from geoinfer.outputs import check_target, publish, staged, writing
from geoinfer.scenes.pixels.location import is_url

if TYPE_CHECKING:
    from dask.delayed import Delayed

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class MapSource:
    """A map that is yet to be computed."""

    header: MapHeader
    boxes: Sequence[Box]
    tasks: Callable[[Sequence[Box]], Sequence[Delayed]]
    fingerprint: str | None
    name: str
    inputs: Sequence[str | Path] = ()


@dataclass(frozen=True)
class WriteOptions:
    overwrite: bool = False
    vector: Path | None = None
    min_area: float | None = None
    workers: int | None = None
    runner: Runner | None = None
    # Given the finished files and their summary just before they go into place. It may add files to them.
    finishing: Callable[[MapPaths, dict[str, Any]], None] = lambda ready, summary: None


def write_tiles(
    source: MapSource, path: Path, options: WriteOptions, progress: Progress = lambda done, total: None
) -> dict[str, Any]:
    """Compute the tiles that no earlier run left, write the map's files, and return their summary."""
    check_map_name(path)
    paths, header = MapPaths(path), source.header
    files = {"map": path, "legend": paths.legend, "preview": paths.preview}
    if header.has_confidence:
        files["confidence"] = paths.confidence
    # Left in place, these would pass for parts of the new map.
    stale = [paths.confidence, path.with_name(path.name + ".ovr")]
    if options.vector is not None:
        check_polygons(options.vector, header, options.min_area)
        files["vector"] = options.vector
        stale += index_files(options.vector)

    is_remote = any(is_url(str(file)) for file in source.inputs)
    with open_store(path, source.fingerprint, is_remote) as store:

        def check_targets(*targets: Path) -> None:
            for file in targets:
                with writing(file):
                    check_target(file, options.overwrite or store.has_published(file), source.inputs)

        check_targets(*files.values(), *stale)
        if options.vector is not None:
            with writing(options.vector):
                options.vector.parent.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=options.vector.parent).close()

        pending = [box for box in source.boxes if not store.has(box)]
        finished = itertools.count(len(source.boxes) - len(pending) + 1)

        def receive(tile: ClassTile) -> None:
            with writing(path):
                store.put(tile)
            progress(next(finished), len(source.boxes))

        (options.runner or Threads(options.workers)).run(source.tasks(pending), receive)
        if not any(store.get(box).has_data for box in source.boxes):
            raise SceneError(
                f"{source.name} has no valid pixels in the area to map: all are nodata. "
                "Check the download, or the area that was asked for."
            )
        with writing(path), store.workshop() as folder, ExitStack() as stack:
            ready = MapPaths(folder / path.name)
            summary = {
                "files": {role: str(file) for role, file in files.items()},
                **assemble(header, store, source.boxes, ready, options.workers or usable_cpus()),
                "tiles": len(source.boxes),
                "tiles_resumed": len(source.boxes) - len(pending),
            }
            moves = {}
            if options.vector is not None:
                vector = stack.enter_context(staged(options.vector, overwrite=True))
                write_polygons(vector, ready.classes, header, options.min_area)
                moves = {file: options.vector.with_name(file.name) for file in vector.parent.iterdir()}
            check_targets(*files.values(), *stale, *moves.values())
            options.finishing(ready, summary)
            moves |= {file: path.with_name(file.name) for file in folder.iterdir()}
            check_targets(*moves.values())
            store.note_publishing(moves)
            stack.close()
            for file in stale:
                file.unlink(missing_ok=True)
            publish(folder, path, overwrite=True)
    return summary


def check_map_name(path: Path) -> None:
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(f"Cannot write a map to {path}: it is a GeoTIFF, so end its name in .tif.")
