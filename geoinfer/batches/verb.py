"""`geoinfer.batch`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from geoinfer.api import read_options
from geoinfer.batches.run import BatchOptions, run_batch
from geoinfer.engine.job import MapOptions
from geoinfer.maps.writer import WriteOptions


def batch(
    sources: str | Path | Iterable[Any],
    output: str | Path,
    model: str | Path | None = None,
    *,
    mosaic: str | Path | None = None,
    aoi: str | Path | None = None,
    bounds: tuple[float, float, float, float] | None = None,
    stride: int | None = None,
    tile_size: int | None = None,
    device: str = "auto",
    cloud_mask: bool = True,
    confidence: bool = False,
    vector: str | Path | None = None,
    min_area: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """Map files, folders, lists, URLs and STAC items into the folder `output`, redoing only what changed.

    A scene that fails raises nothing: the result's `ok` is then False, and its `scenes` give the errors.
    `reading` takes `bands`, `scale`, `offset` and `pixel_size`, as `open_scene` does.
    """
    options = BatchOptions(
        read_options(cloud_mask=cloud_mask, **reading),
        MapOptions(aoi, bounds, stride, tile_size, device, cloud_mask, confidence),
        WriteOptions(overwrite, None if vector is None else Path(vector), min_area, workers),
        model,
        None if mosaic is None else Path(mosaic),
        scheduler,
    )
    return run_batch([sources] if isinstance(sources, str | os.PathLike) else sources, Path(output), options)
