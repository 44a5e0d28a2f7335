"""The Python verbs for scenes and maps."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoinfer import scenes
from geoinfer.engine.execution import open_runner
from geoinfer.engine.job import MapJob, MapOptions
from geoinfer.maps.production import produce_map
from geoinfer.maps.writer import WriteOptions, write_tiles
from geoinfer.models.choice import choose_model
from geoinfer.paths import expand_home
from geoinfer.scenes import ReadOptions, Scene

if TYPE_CHECKING:
    import xarray


def open_scene(
    source: str | Path | xarray.DataArray,
    *,
    bands: Sequence[str] | str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    pixel_size: float | None = None,
    cloud_mask: bool = True,
) -> Scene:
    """Open a scene and decide how to read it. The keywords override those decisions."""
    options = read_options(bands, scale=scale, offset=offset, pixel_size=pixel_size, cloud_mask=cloud_mask)
    return scenes.open_scene(source, options)


def read_options(bands: Sequence[str] | str | None = None, **rest: Any) -> ReadOptions:
    names = bands.split(",") if isinstance(bands, str) else bands
    return ReadOptions(bands=None if names is None else tuple(name.strip() for name in names), **rest)


def classify(
    source: str | Path | xarray.DataArray | Scene,
    model: str | Path | None = None,
    *,
    aoi: str | Path | None = None,
    bounds: tuple[float, float, float, float] | None = None,
    stride: int | None = None,
    tile_size: int | None = None,
    device: str = "auto",
    cloud_mask: bool | None = None,
    confidence: bool = False,
    **reading: Any,
) -> xarray.Dataset:
    """A lazy, georeferenced map with the variable `classes`, and `confidence` if asked for.

    `cloud_mask` and `reading` (`bands`, `scale`, `offset`, `pixel_size`) go to `open_scene`.
    """
    from geoinfer.maps.dataset import lazy_dataset

    if cloud_mask is not None:
        reading["cloud_mask"] = cloud_mask
    if isinstance(source, Scene) and reading:
        raise TypeError(f"Pass {', '.join(reading)} to open_scene: this scene is already open.")
    scene = source if isinstance(source, Scene) else open_scene(source, **reading)
    options = MapOptions(aoi, bounds, stride, tile_size, device, scene.options.cloud_mask, confidence)
    chosen = choose_model(scene, model)
    with open_runner() as runner:
        return lazy_dataset(MapJob.of(scene, chosen, options, runner.device(chosen, device)))


def write_map(
    result: xarray.Dataset,
    path: str | Path,
    *,
    overwrite: bool = False,
    vector: str | Path | None = None,
    min_area: float | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Store what `classify` returned, cut or edited or not. Gives the files and the area of each class.

    While a `distributed.Client` is active, its cluster computes the tiles.
    """
    from geoinfer.maps.dataset import dataset_source, unchanged_job

    job, path = unchanged_job(result), expand_home(path)
    vector = None if vector is None else expand_home(vector)
    with open_runner(workers) as runner:
        options = WriteOptions(overwrite, vector, min_area, workers, runner)
        if job is not None:
            return produce_map(job, path, options)
        return write_tiles(dataset_source(result), path, options)
