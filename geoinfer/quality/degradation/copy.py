"""Writing a damaged copy of a scene: one GeoTIFF, stored as the scene is."""

from __future__ import annotations

import functools
import itertools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.io import DatasetWriter

from geoinfer.engine.execution import box_tasks, run_tasks, usable_cpus
from geoinfer.engine.plan import flatten_tile, plan_tiles
from geoinfer.errors import GeoinferError, OutputError
from geoinfer.grid import Box
from geoinfer.maps.cog import GDAL_CACHE_BYTES
from geoinfer.maps.proof import Proof
from geoinfer.outputs import check_target, staged
from geoinfer.quality.degradation.damage import Condition, Damage
from geoinfer.quality.degradation.scene import DegradedScene
from geoinfer.quality.degradation.targets import COLOURS, Targets
from geoinfer.raster_files import create_geotiff
from geoinfer.scenes import Band, Scene
from geoinfer.scenes.meaning.labels import is_auxiliary
from geoinfer.scenes.meaning.naming import SKIP
from geoinfer.scenes.pixels.layers import read_layers, read_stack
from geoinfer.scenes.readers.raster import DEGRADED_TAG

COPY_VERSION = 1
MANY_BANDS = 32  # beyond this, smaller tiles keep memory flat


@dataclass(frozen=True)
class CopyOptions:
    corruption: str
    severity: int
    target: str | None = None
    seed: int = 0
    overwrite: bool = False
    tile_size: int | None = None
    workers: int | None = None


@dataclass(frozen=True)
class _Tile:
    box: Box
    stored: np.ndarray
    shown: np.ndarray | None


def write_degraded(
    scene: Scene,
    path: Path,
    options: CopyOptions,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    overwrite, seed, tile_size, workers = options.overwrite, options.seed, options.tile_size, options.workers
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(f"Cannot write a scene to {path}: it is a GeoTIFF, so end its name in .tif.")
    check_target(path, overwrite, scene.files)
    targets = Targets.of(scene)
    target = options.target or targets.default
    condition = Condition(options.corruption, options.severity, target, targets.resolve(target))
    if not condition.leaves_a_band(len(targets.bands)):
        raise GeoinferError(f"That would drop every band of {scene.source}. Choose a lower --severity.")
    damage = condition.draw(seed)
    record = condition.summary() | {"seed": seed, "bands": list(damage.bands), "dropped": damage.dropped}
    if damage.corruption.strength.gain:
        record |= {"gains": list(damage.corruption.gains), "biases": list(damage.corruption.biases)}

    side = 512 if len(scene.delivery.layers) <= MANY_BANDS else 128
    shape = (tile_size, tile_size) if tile_size else flatten_tile((side, side), scene.max_tile_height)
    boxes = plan_tiles(scene.grid.box, shape, scene.block_shape[1])
    tasks = box_tasks(_stored_tile, (scene, damage), boxes)
    finished, one_writer, proof = itertools.count(1), threading.Lock(), Proof()
    with staged(path, overwrite) as temporary, rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES):
        with _create(temporary, scene, side // 2, workers or usable_cpus()) as raster:
            raster.update_tags(**{DEGRADED_TAG: json.dumps({"version": COPY_VERSION, **record})})
            _describe_bands(raster, scene)

            def receive(tile: _Tile) -> None:
                with one_writer:
                    raster.write(tile.stored, window=tile.box.window)
                    if tile.shown is not None:
                        raster.write_mask(tile.shown, window=tile.box.window)
                    proof.note(tile.box, tile.stored)
                    progress(next(finished), len(boxes))

            run_tasks(tasks, receive, workers)
        proof.check(temporary)
    return {"scene": scene.source, "output": str(path), **record}


def _stored_type(scene: Scene) -> np.dtype:
    return np.result_type(*(layer.store.dtype for layer in scene.delivery.layers))


def _stored_tile(work: tuple[Scene, Damage], box: Box) -> _Tile:
    """Whatever the damage leaves alone keeps its very bits."""
    scene, damage = work
    layers, mask = scene.delivery.layers, scene.delivery.internal_mask
    stored = np.empty((len(layers), *box.shape), _stored_type(scene))
    read_layers(layers, box, list(stored))
    # In a picture, only all colours together show which pixels are fill.
    names = tuple(scene.reading.positions) if scene.sensor == "rgb" else damage.bands
    read_once = functools.cache(scene.read)
    clean, damaged = (DegradedScene.of(scene, one, read_once).read(box, names) for one in (None, damage))
    bands = {band.name: band for band in scene.bands}
    for name, before, after in zip(names, clean.values, damaged.values, strict=True):
        plane = stored[scene.reading.positions[name]]
        if name in damage.dropped:
            np.copyto(plane, 0, where=clean.valid if scene.sensor == "rgb" else True)
        else:
            changed = clean.valid & (after != before)
            np.copyto(plane, _as_stored(after, bands[name], plane.dtype, scene.sensor), where=changed)
    return _Tile(box, stored, None if mask is None else read_stack([mask], box)[0] != 0)


def _as_stored(reflectance: np.ndarray, band: Band, dtype: np.dtype, sensor: str) -> np.ndarray:
    """A blanked value is stored as 0. The others stop short of the values that mean fill."""
    values = (reflectance - np.float32(band.offset)) / np.float32(band.scale)
    if dtype.kind != "f":
        spare = 0 if sensor == "rgb" else 1
        values = np.rint(values).clip(np.iinfo(dtype).min + spare, np.iinfo(dtype).max - spare)
    return np.where(reflectance == 0, 0, values).astype(dtype)


def _create(path: Path, scene: Scene, block: int, threads: int) -> DatasetWriter:
    grid, dtype, layers = scene.grid, _stored_type(scene), scene.delivery.layers
    return create_geotiff(
        path,
        height=grid.height,
        width=grid.width,
        count=len(layers),
        dtype=dtype,
        nodata=layers[min(scene.reading.positions.values())].nodata,
        crs=grid.crs,
        transform=None if grid.transform.is_identity else grid.transform,
        photometric="minisblack",
        interleave="band",
        tiled=True,
        blockxsize=block,
        blockysize=block,
        compress="deflate",
        zlevel=1,
        predictor=3 if dtype.kind == "f" else 2,
        bigtiff="if_safer",
        num_threads=threads,
    )


def _describe_bands(raster: DatasetWriter, scene: Scene) -> None:
    """Say in the file what was decided about the scene, which damaged pixels may no longer show."""
    layers = scene.delivery.layers
    labels = [layer.label if is_auxiliary(layer.label) else SKIP for layer in layers]
    for kind, position in scene.reading.masks.items():
        labels[position] = kind
    positions = dict(scene.reading.positions)
    unclaimed = [at for at, label in enumerate(labels) if label == SKIP and at not in positions.values()]
    if len(unclaimed) == len(scene.absent):
        positions |= zip(scene.absent, unclaimed, strict=True)
    scales, offsets = [1.0] * len(layers), [0.0] * len(layers)
    for band in scene.bands:
        if band.name not in positions:
            continue
        position = positions[band.name]
        labels[position], scales[position], offsets[position] = band.name, band.scale, band.offset
        if band.wavelength:
            raster.update_tags(position + 1, wavelength=band.wavelength, wavelength_units="nanometers")
        if layers[position].is_bad:
            raster.update_tags(position + 1, bbl=0)
    raster.descriptions, raster.scales, raster.offsets = labels, scales, offsets
    if scene.sensor == "rgb":
        raster.colorinterp = [
            ColorInterp[label if label in (*COLOURS, "alpha") else "undefined"] for label in labels
        ]
    if platform := "Sentinel-2" if scene.sensor == "sentinel2" else scene.delivery.platform:
        raster.update_tags(PLATFORM=platform)
