"""The Python verbs that damage scenes and test models on them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoinfer.engine.job import MapOptions
from geoinfer.models.model import Model
from geoinfer.quality.degradation.copy import CopyOptions, write_degraded
from geoinfer.quality.robustness.plan import Plan
from geoinfer.quality.robustness.run import Subject, measure_robustness, open_source
from geoinfer.scenes import ReadOptions, Scene, open_scene

if TYPE_CHECKING:
    import xarray


def degrade(
    source: str | Path | xarray.DataArray | Scene,
    output: str | Path,
    corruption: str,
    severity: int,
    target: str | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a damaged copy of a scene, and say what was drawn. Use `open_scene` to say how it is read."""
    scene = source if isinstance(source, Scene) else open_scene(source)
    return write_degraded(scene, Path(output), CopyOptions(corruption, severity, target, seed, overwrite))


def robustness(
    source: str | Path | xarray.DataArray | Scene,
    output: str | Path | None = None,
    models: str | Path | Model | Sequence[str | Path | Model] = (),
    *,
    reading: ReadOptions | None = None,
    aoi: str | Path | None = None,
    bounds: tuple[float, float, float, float] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **plan: Any,
) -> dict[str, Any]:
    """Test models on a scene or on labelled chips. With `output`, write the report and rasters too.

    `plan` takes `corruptions`, `targets` and `severities` (lists), `seed`, `megapixels`, `split`,
    `fail_below` and `workers`.
    """
    opened = open_source(source, reading := reading or ReadOptions())
    cloud_mask = (opened.options if isinstance(opened, Scene) else reading).cloud_mask
    subject = Subject(
        opened,
        [models] if isinstance(models, str | Path | Model) else models,
        reading,
        MapOptions(aoi, bounds, device=device, cloud_mask=cloud_mask),
    )
    return measure_robustness(subject, Plan(**plan), None if output is None else Path(output), overwrite)
