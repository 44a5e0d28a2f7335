"""Stored bands laid on a scene's grid, and the one path by which they are read."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from affine import Affine

from geoinfer.grid import Box
from geoinfer.scenes.pixels.cache import Cache, Key
from geoinfer.scenes.pixels.store import MASK, Store

# GDAL's own cache belongs to a handle, so threads would each decode the blocks under their halos.
CHUNKS: Cache[np.ndarray] = Cache(budget=384 * 2**20)
_REQUESTS = 4


@dataclass(frozen=True)
class Layer:
    """One stored band and what its metadata claims. `placement` takes scene pixels to its own."""

    store: Store
    index: int
    label: str = ""
    colour: str = ""
    wavelength: float | None = None
    nodata: float | None = None
    scale: float | None = None
    offset: float | None = None
    is_bad: bool = False
    placement: Affine | None = None

    def locate(self, box: Box) -> tuple[Box, np.ndarray, np.ndarray]:
        """The stored box under `box`, and the row and column in it nearest to each of the scene's."""
        place = self.placement or Affine.identity()
        rows = _nearest(box.top, box.bottom, place.e, place.f, self.store.shape[0])
        columns = _nearest(box.left, box.right, place.a, place.c, self.store.shape[1])
        stored = Box(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
        return stored, rows - stored.top, columns - stored.left


def read_layers(layers: Sequence[Layer], box: Box, planes: Sequence[np.ndarray]) -> None:
    """Fill each plane with its layer's stored values. Coarser layers repeat their pixels."""
    pastes = defaultdict(list)
    decoders = {}
    coarse = []
    for layer, plane in zip(layers, planes, strict=True):
        store, stored_box, target = layer.store, box, plane
        if layer.placement is not None:
            stored_box, rows, columns = layer.locate(box)
            target = np.empty(stored_box.shape, plane.dtype)
            coarse.append((target, rows, columns, plane))
        together = store.interleaved and layer.index != MASK
        indexes = tuple(range(store.count)) if together else (layer.index,)
        for chunk in store.chunks(stored_box):
            key = store.token, indexes[0], chunk
            part = chunk.overlap(stored_box)
            decoders[key] = partial(store.decode, indexes, chunk)
            pastes[key].append(
                (target[part.within(stored_box)], (layer.index if together else 0, *part.within(chunk)))
            )
    # The largest doubles, a usual nodata value, become infinite and so stay nodata.
    with np.errstate(over="ignore"):
        for key, decoded in _fetch(decoders, is_remote=any(layer.store.url for layer in layers)):
            for view, cut in pastes[key]:
                view[...] = decoded[cut]
    for target, rows, columns, plane in coarse:
        target.take(columns, axis=1, mode="clip").take(rows, axis=0, out=plane, mode="clip")


def read_stack(layers: Sequence[Layer], box: Box) -> np.ndarray:
    stack = np.empty((len(layers), *box.shape), np.float32)
    read_layers(layers, box, list(stack))
    return stack


def _fetch(
    decoders: Mapping[Key, Callable[[], np.ndarray]], *, is_remote: bool
) -> Iterator[tuple[Key, np.ndarray]]:
    if not is_remote:
        yield from CHUNKS.fetch(decoders)
        return
    # A request spends most of its time waiting, so more run at once than there are processors.
    with ThreadPoolExecutor(_REQUESTS) as pool:
        yield from zip(decoders, pool.map(CHUNKS.get, decoders, decoders.values()), strict=True)


def _nearest(start: int, stop: int, step: float, origin: float, size: int) -> np.ndarray:
    return np.floor((np.arange(start, stop) + 0.5) * step + origin).astype(np.intp).clip(0, size - 1)
