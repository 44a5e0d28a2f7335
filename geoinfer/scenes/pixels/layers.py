"""Stored bands laid on a scene's grid, and the one path by which they are read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from affine import Affine

from geoinfer.grid import PANEL_WIDTH, Box
from geoinfer.scenes.pixels.cache import Cache
from geoinfer.scenes.pixels.store import MASK, Store

# GDAL's own cache belongs to a handle, so threads would each decode the blocks under their halos.
CHUNKS: Cache[np.ndarray] = Cache(budget=96 * 2**20)
MAX_CACHE_BYTES = 384 * 2**20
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


class _Chunk(NamedTuple):
    """The key of decoded values. `band` is None where all the store's bands come together."""

    token: str
    box: Box
    band: int | None


def read_layers(layers: Sequence[Layer], box: Box, planes: Sequence[np.ndarray]) -> None:
    """Fill each plane with its layer's stored values. Coarser layers repeat their pixels."""
    pastes = defaultdict(list)
    coarse = []
    for layer, plane in zip(layers, planes, strict=True):
        store, stored_box, target = layer.store, box, plane
        if layer.placement is not None:
            stored_box, rows, columns = layer.locate(box)
            target = np.empty(stored_box.shape, plane.dtype)
            coarse.append((target, rows, columns, plane))
        index, band = (None, layer.index) if store.interleaved and layer.index != MASK else (layer.index, 0)
        for chunk in store.chunks(stored_box):
            part = chunk.overlap(stored_box)
            pastes[_Chunk(store.token, chunk, index)].append(
                (target[part.within(stored_box)], (band, *part.within(chunk)))
            )
    for key, decoded in _fetch(pastes, {layer.store.token: layer.store for layer in layers}):
        # The largest doubles, a usual nodata value, become infinite and so stay nodata.
        with np.errstate(over="ignore"):
            for view, cut in pastes[key]:
                view[...] = decoded[cut]
    for target, rows, columns, plane in coarse:
        target.take(columns, axis=1, mode="clip").take(rows, axis=0, out=plane, mode="clip")


def make_room(layers: Sequence[Layer], tile_height: int) -> None:
    """Let the cache grow to two rows of tiles, so that each row finds the blocks it shares with the last."""
    needed = 0.0
    for layer in {(layer.store, layer.store.interleaved or layer): layer for layer in layers}.values():
        store, step = layer.store, abs(layer.placement.e) if layer.placement else 1
        # Strips are thin, so a row of tiles shares little more than its halo with the next.
        tile_rows = 1.3 if store.block_shape[1] >= store.shape[1] else 2
        rows = max(2.1 * store.chunk_shape[0], tile_rows * tile_height * step)
        columns = max(store.block_shape[1], PANEL_WIDTH * step)
        needed += min(rows, store.shape[0]) * min(columns, store.shape[1]) * store.pixel_bytes
    CHUNKS.budget = max(CHUNKS.budget, min(int(needed), MAX_CACHE_BYTES))


def read_stack(layers: Sequence[Layer], box: Box) -> np.ndarray:
    stack = np.empty((len(layers), *box.shape), np.float32)
    read_layers(layers, box, list(stack))
    return stack


def _fetch(keys: Iterable[_Chunk], stores: dict[str, Store]) -> Iterator[tuple[_Chunk, np.ndarray]]:
    def decode(batch: list[_Chunk]) -> Iterable[np.ndarray]:
        store, box = stores[batch[0].token], batch[0].box
        indexes = tuple(key.band for key in batch if key.band is not None)
        if not indexes:
            return [store.decode(tuple(range(store.count)), box)]
        return list(store.decode(indexes, box)[:, None])

    # One call for all the bands of a chunk: each call into rasterio costs a quarter of a block's decoding.
    batches = defaultdict(list)
    for key in keys:
        batches[key.token, key.box, key.band == MASK].append(key)
    if not any(store.url for store in stores.values()):
        yield from CHUNKS.fetch(batches.values(), decode)
        return
    # A request spends most of its time waiting, so more run at once than there are processors.
    with ThreadPoolExecutor(_REQUESTS) as pool:
        for fetched in pool.map(lambda batch: list(CHUNKS.fetch([batch], decode)), batches.values()):
            yield from fetched


def _nearest(start: int, stop: int, step: float, origin: float, size: int) -> np.ndarray:
    return np.floor((np.arange(start, stop) + 0.5) * step + origin).astype(np.intp).clip(0, size - 1)
