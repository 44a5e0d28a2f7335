"""A few pixels from all over a scene, on which every decision about it rests."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from geoinfer.grid import Box
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.fill import blank_values, missing_values
from geoinfer.scenes.meaning.labels import is_auxiliary
from geoinfer.scenes.meaning.sites import Sites
from geoinfer.scenes.pixels.layers import Layer, read_stack

_SAMPLE_BYTES = 24 * 2**20
_SAMPLE_PIXELS = 20_000
_SAMPLE_VALUES = 400_000
_MIN_SITES = 4
_DEAD_BAND_BYTES = 256 * 2**20  # all of one band of a Sentinel-2 tile
_GLANCE_STEP = 16


@dataclass(frozen=True)
class Sample:
    """Stored values shaped layers x pixels, from pixels with data. `measured` is NaN at their fill."""

    stored: np.ndarray
    measured: np.ndarray
    live: np.ndarray


def take_sample(delivery: Delivery, pixels: int = _SAMPLE_PIXELS) -> Sample:
    """Keep looking until enough data is found: most of a scene may be empty."""
    layers = delivery.layers
    imagery = np.array([not is_auxiliary(layer.label) and layer.colour != "alpha" for layer in layers])
    imagery |= not imagery.any()
    pixels = min(pixels, _SAMPLE_VALUES // len(layers))
    pixel_bytes = sum(np.dtype(layer.store.dtype).itemsize for layer in layers)
    wanted = min(_SAMPLE_BYTES // pixel_bytes, delivery.grid.height * delivery.grid.width)
    step = max(1, math.isqrt(wanted // pixels))
    live = np.zeros(len(layers), bool)
    parts, seen = [np.empty((len(layers), 0), np.float32)], 0.0
    sites = Sites(delivery)
    for site in sites:
        stack, shrink = _look(layers, site)
        points, share = _pick_points(layers, imagery, stack, site, max(1, step // shrink))
        sites.report(site, has_data=share > 0)
        if share:
            live |= _holds_data(layers, points).any(axis=1)
            for position in np.flatnonzero(~live):
                live[position] = _holds_data([layers[position]], stack[position, None]).any()
            parts.append(points[:, :: max(1, points.shape[1] // pixels)])
            seen += site.shape[0] * site.shape[1] * max(0.25, share)
        if len(parts) > _MIN_SITES and seen >= wanted:
            break
    _search_for_life(layers, live, imagery, sites)
    stored = np.concatenate(parts, axis=1)
    return Sample(stored, np.where(_holds_data(layers, stored), stored, np.nan), live)


def _pick_points(
    layers: Sequence[Layer], imagery: np.ndarray, stack: np.ndarray, site: Box, step: int
) -> tuple[np.ndarray, float]:
    """Pixels with data, on a lattice fixed to the scene unless that misses them all; and their share."""
    for stride in (step, 1) if stack.any() else ():
        points = stack[:, -site.top % stride :: stride, -site.left % stride :: stride].reshape(
            len(layers), -1
        )
        kept = _holds_data(layers, points)[imagery].any(axis=0)
        if kept.any():
            return points[:, kept], float(kept.mean())
    return stack[:, :0, 0], 0


def pool(samples: Sequence[Sample]) -> Sample:
    return Sample(
        np.concatenate([sample.stored for sample in samples], axis=1),
        np.concatenate([sample.measured for sample in samples], axis=1),
        np.logical_or.reduce([sample.live for sample in samples]),
    )


def _search_for_life(
    layers: Sequence[Layer], live: np.ndarray, imagery: np.ndarray, sites: Iterable[Box]
) -> None:
    """A band that is empty in the sample may hold data elsewhere."""
    sought = imagery & [not layer.is_bad for layer in layers]
    spent = 0
    for site in sites:
        suspects = np.flatnonzero(sought & ~live)
        if not suspects.size or spent > _DEAD_BAND_BYTES:
            return
        empty = [layers[position] for position in suspects.tolist()]
        live[suspects] = _holds_data(empty, _look(empty, site)[0]).any(axis=(1, 2))
        spent += site.shape[0] * site.shape[1] * empty[0].store.pixel_bytes


def _look(layers: Sequence[Layer], site: Box) -> tuple[np.ndarray, int]:
    """The layers' values at a site, and the step between them in the scene's pixels."""
    glances: list[np.ndarray] = []
    for layer in layers:
        box, rows, columns = layer.locate(site)
        glance = layer.store.glance(layer.index, box)
        if glance is None and not glances:
            return read_stack(layers, site), 1
        if glance is None:
            glances.append(read_stack([layer], site)[0, ::_GLANCE_STEP, ::_GLANCE_STEP])
            continue
        rows = rows[::_GLANCE_STEP] * glance.shape[0] // box.shape[0]
        columns = columns[::_GLANCE_STEP] * glance.shape[1] // box.shape[1]
        glances.append(glance[np.ix_(rows, columns)].astype(np.float32))
    return np.stack(glances), _GLANCE_STEP


def _holds_data(layers: Sequence[Layer], stack: np.ndarray) -> np.ndarray:
    missing = np.array([missing_values(values, layer) for layer, values in zip(layers, stack, strict=True)])
    return ~(missing | blank_values(stack))
