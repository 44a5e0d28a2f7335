"""Rasters of one band each, at mixed resolutions, joined on the finest grid."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from affine import Affine

from geoinfer.errors import SceneError
from geoinfer.grid import Grid
from geoinfer.scenes import sentinel2
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.meaning.labels import is_auxiliary

log = logging.getLogger(__name__)

_SLACK = 2  # of a band's own pixels: clipping each band by one outline leaves their edges apart


def join_bands(
    parts: Mapping[str, Delivery], *, source: str, files: tuple[str, ...] = (), **fields: Any
) -> Delivery:
    """`parts` is keyed by the label that its band gets; `files` are those read besides the bands."""
    for part in parts.values():
        if len(part.layers) > 1:
            raise SceneError(
                f"{part.source} should hold one band of {source}, but has {len(part.layers)}. Replace it."
            )
    finest = min(
        parts.items(),
        key=lambda item: (
            is_auxiliary(item[0]),
            abs(item[1].grid.transform.determinant),
            -item[1].grid.width,
        ),
    )[1]
    layers = [
        replace(part.layers[0], label=label, placement=_place(part, finest)) for label, part in parts.items()
    ]
    return Delivery(
        source=source,
        files=tuple(dict.fromkeys(files + tuple(file for part in parts.values() for file in part.files))),
        grid=finest.grid,
        layers=tuple(layers),
        internal_mask=finest.internal_mask,
        **fields,
    )


def report_missing(source: str, missing: Mapping[str, str]) -> None:
    """Stop if a product lacks files that it should have; `missing` says, by label, what to call each."""
    needed = [name for label, name in missing.items() if label not in sentinel2.COARSE]
    if needed:
        switch = ", or go on without the cloud mask: --no-cloud-mask" if list(missing) == ["SCL"] else ""
        raise SceneError(
            f"{source} is incomplete: missing band files: {', '.join(needed)}. Download them{switch}."
        )
    if missing:
        log.warning("%s lacks the 60 m bands %s, which no shipped model uses.", source, ", ".join(missing))


def _place(part: Delivery, finest: Delivery) -> Affine | None:
    grid, scene = part.grid, finest.grid
    if grid == scene:
        return None
    if grid.transform.is_identity and scene.transform.is_identity:
        placement = Affine.scale(grid.width / scene.width, grid.height / scene.height)
        fits = abs(placement.a - placement.e) * max(scene.shape) <= _SLACK
    else:
        placement = ~grid.transform @ scene.transform
        fits = grid.crs == scene.crs and _covers(grid, scene, placement)
    if not fits:
        raise SceneError(
            f"{part.source} does not cover the same ground on the same axes as {finest.source}. "
            "Give the bands of one scene, clipped alike."
        )
    return placement


def _covers(grid: Grid, scene: Grid, placement: Affine) -> bool:
    is_aligned = max(abs(placement.b), abs(placement.d)) * max(scene.shape) < 0.5
    corners = placement @ (0, 0), placement @ (scene.width, scene.height)
    return is_aligned and all(
        -_SLACK <= column <= grid.width + _SLACK and -_SLACK <= row <= grid.height + _SLACK
        for column, row in corners
    )
