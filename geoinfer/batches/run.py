"""A batch from start to end: what `geoinfer batch` does."""

import logging
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import rasterio

from geoinfer.batches.dates import acquisition_time
from geoinfer.batches.names import choose_names
from geoinfer.batches.record import Record, open_record
from geoinfer.batches.sources import Source, find_sources
from geoinfer.batches.upkeep import Upkeep
from geoinfer.engine.execution import Runner, open_runner
from geoinfer.engine.job import MapJob, MapOptions
from geoinfer.errors import ClusterLost, GeoinferError, OutputError, OutsideArea, SceneError
from geoinfer.maps.cog import GDAL_CACHE_BYTES
from geoinfer.maps.header import MapPaths
from geoinfer.maps.mosaic import mosaic_source
from geoinfer.maps.polygons import check_polygons_name
from geoinfer.maps.production import describe_job, job_source
from geoinfer.maps.writer import WriteOptions, check_map_name
from geoinfer.models.choice import choose_model
from geoinfer.models.model import Model, load_model
from geoinfer.outputs import check_target
from geoinfer.scenes import ReadOptions

logger = logging.getLogger(__name__)

Outcome = dict[str, Any]


@dataclass(frozen=True)
class BatchOptions:
    """With a mosaic, `writing.vector` holds its polygons. Without, it ends the name of each scene's."""

    reading: ReadOptions
    mapping: MapOptions
    writing: WriteOptions
    model: str | Path | None = None
    mosaic: Path | None = None
    scheduler: str | None = None


def run_batch(named: Iterable[Any], folder: Path, options: BatchOptions) -> dict[str, Any]:
    """Map every scene that is not up to date in `folder`. Scenes that fail are reported, not raised."""
    started = time.perf_counter()
    if options.writing.vector is not None:
        check_polygons_name(options.writing.vector)
    model = None if options.model is None else load_model(options.model)
    if options.mapping.aoi is not None:
        from geoinfer.vectors import read_vector

        read_vector(Path(options.mapping.aoi))  # a bad file is one error, not one for each scene

    # GDAL's cache size belongs to the process, and each thread restores what it found.
    with rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES), open_record(folder) as record:
        # Maps may be written among the scenes, where the next run must not take them for more.
        own_files = record.files()
        named = [entry for entry in named if not _is_among(entry, own_files)]
        sources = [source for source in find_sources(named) if not _is_among(source.scene, own_files)]
        if not sources:
            raise SceneError("There are no scenes in what was given. Name files, folders, or a list of them.")
        record.follow({source.key: source.key_from(folder) for source in sources})
        names = choose_names(sources, record.entries.values())
        if options.mosaic is not None:
            _check_mosaic_name(options.mosaic, folder, names, [*named, *(source.scene for source in sources)])
        with open_runner(options.writing.workers, options.scheduler) as runner:
            scenes = _Scenes(record, runner, options, model).map_all(sources, names)
        mosaic = options.mosaic and _join(scenes, record, options.mosaic, options.writing)

    counts = Counter(scene["outcome"] for scene in scenes)
    has_failed = counts["failed"] or counts["outside"] == len(scenes) or (mosaic and mosaic["error"])
    return {
        "ok": not has_failed,
        "record": str(record.path),
        **{outcome: counts[outcome] for outcome in ("mapped", "unchanged", "outside", "failed")},
        "seconds": time.perf_counter() - started,
        "scenes": scenes,
        "mosaic": mosaic,
    }


class _Scenes:
    def __init__(self, record: Record, runner: Runner, options: BatchOptions, model: Model | None) -> None:
        self._record, self._runner, self._options = record, runner, options
        self._model = model

    def map_all(self, sources: Sequence[Source], names: Sequence[str]) -> list[Outcome]:
        outcomes: dict[str, Outcome] = {}
        pool = ThreadPoolExecutor(self._runner.width)
        try:
            for future in as_completed(
                pool.submit(self._attempt, *pair) for pair in zip(sources, names, strict=True)
            ):
                outcome = future.result()
                outcomes[outcome["source"]] = outcome
                _tell(f"[{len(outcomes)}/{len(sources)}] {outcome['name']}", outcome)
        finally:
            # After a signal, the scenes in hand keep their finished tiles and the rest never start.
            self._runner.stop()
            pool.shutdown(cancel_futures=True)
        return [outcomes[source.key] for source in sources]

    def _attempt(self, source: Source, name: str) -> Outcome:
        folder = self._record.path.parent
        upkeep = Upkeep(
            self._record, "scene", source.key, source.key_from(folder), name, folder / f"{name}.map.tif"
        )
        try:
            return self._map(source, upkeep)
        except (ClusterLost, CancelledError):
            raise
        except OutsideArea as error:
            return upkeep.give_up("outside", str(error))
        except GeoinferError as error:
            return upkeep.give_up("failed", str(error))
        except Exception as error:
            # Even a scene that trips a bug, or exhausts memory, must not end a night's work on the others.
            logger.debug("Where %s failed:", source.key, exc_info=True)
            return upkeep.give_up("failed", f"{source.key} caused an unexpected {error!r}. -v shows where.")

    def _map(self, source: Source, upkeep: Upkeep) -> Outcome:
        options, writing = self._options, self._options.writing
        scene = source.open(options.reading)
        model = choose_model(scene, self._model)
        mapping = replace(
            options.mapping, confidence=options.mapping.confidence or options.mosaic is not None
        )
        job = MapJob.of(scene, model, mapping, self._runner.device(model, mapping.device))
        if options.mosaic is not None or writing.vector is None:
            writing = replace(writing, vector=None, min_area=None)
        else:
            writing = replace(writing, vector=upkeep.path.with_name(f"{upkeep.name}.{writing.vector.name}"))
        facts = describe_job(job) | {"acquired": acquisition_time(source)}
        return upkeep.refresh(job_source(job), replace(writing, runner=self._runner), facts)


def _join(scenes: Sequence[Outcome], record: Record, path: Path, options: WriteOptions) -> Outcome:
    """It runs here even with a cluster, whose workers need not see the maps."""
    key = f"mosaic {os.path.relpath(path.resolve(), record.path.parent.resolve())}"
    upkeep = Upkeep(record, "mosaic", key, key, path.name, path)
    mapped = [scene for scene in scenes if scene["error"] is None]
    times = sorted({scene["acquired"] or "" for scene in mapped})
    try:
        if not mapped:
            raise OutputError(f"Cannot make {path}: no scene was mapped.")
        facts = {
            "maps": len(mapped),
            "acquired": "/".join(dict.fromkeys([times[0], times[-1]])) if all(times) else None,
        }
        outcome = upkeep.refresh(
            mosaic_source([Path(scene["files"]["map"]) for scene in mapped], path), options, facts
        )
    except GeoinferError as error:
        outcome = upkeep.give_up("failed", str(error))
    _tell(str(path), outcome)
    return outcome


def _tell(subject: str, outcome: Outcome) -> None:
    if outcome["outcome"] == "failed":
        logger.error("%s: failed. %s", subject, outcome["error"])
    else:
        words = {
            "mapped": "mapped in {seconds:.1f} s",
            "unchanged": "up to date",
            "outside": "outside the area",
        }
        logger.info("%s: %s", subject, words[outcome["outcome"]].format_map(outcome))


def _is_among(entry: Any, files: set[Path]) -> bool:
    return isinstance(entry, str | Path) and Path(os.path.realpath(entry)) in files


def _check_mosaic_name(path: Path, folder: Path, names: Iterable[str], inputs: Iterable[Any]) -> None:
    check_map_name(path)
    taken = {f"{name}.map{part}".casefold() for name in names for part in ("", ".confidence")}
    if path.parent.resolve() == folder.resolve() and path.stem.casefold() in taken:
        raise OutputError(f"{path} is the name of a scene's own map. Give the mosaic another.")
    files = [file for file in inputs if isinstance(file, str | Path)]
    for output in (path, MapPaths(path).preview, MapPaths(path).confidence, path.with_suffix(".json")):
        check_target(output, overwrite=True, inputs=files)
