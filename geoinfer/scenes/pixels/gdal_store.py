"""Stored values that GDAL decodes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from rasterio.enums import Interleaving
from rasterio.io import DatasetReader

from geoinfer.grid import Box
from geoinfer.scenes.pixels.handles import HANDLES
from geoinfer.scenes.pixels.location import Location
from geoinfer.scenes.pixels.scratch import scratch_copy
from geoinfer.scenes.pixels.store import MASK, Store, cut_up

_SHRINK = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class GdalStore(Store):
    location: Location
    has_overviews: bool

    def decode(self, indexes: tuple[int, ...], box: Box) -> np.ndarray:
        with self._dataset(self._nbytes(indexes, box)) as dataset:
            return _read(dataset, indexes, box)

    def packed_sizes(self, boxes: Sequence[Box]) -> list[int] | None:
        with self._dataset(0) as dataset:
            if dataset.driver != "GTiff":
                return None
            rows, columns = dataset.block_shapes[0]
            bands = dataset.indexes if dataset.interleaving == Interleaving.band else [1]
            return [
                sum(
                    int(dataset.get_tag_item(f"BLOCK_SIZE_{column}_{row}", "TIFF", band) or 0)
                    for row in range(box.top // rows, -(-box.bottom // rows))
                    for column in range(box.left // columns, -(-box.right // columns))
                    for band in bands
                )
                for box in boxes
            ]

    def glance(self, index: int, box: Box) -> np.ndarray | None:
        if not self.has_overviews or index == MASK:
            return None
        rows, columns = (-(-side // _SHRINK) for side in box.shape)
        with self._dataset(rows * columns * self.pixel_bytes) as dataset:
            return dataset.read(index + 1, window=box.window, out_shape=(rows, columns))

    def _nbytes(self, indexes: tuple[int, ...], box: Box) -> int:
        return box.shape[0] * box.shape[1] * len(indexes) * np.dtype(self.dtype).itemsize

    @contextmanager
    def _dataset(self, nbytes: int) -> Iterator[DatasetReader]:
        with self.location.guard(), HANDLES.borrow(self.token, self._open, nbytes) as dataset:
            yield dataset

    def _open(self) -> DatasetReader:
        return self.location.open(self.token)


@dataclass(frozen=True, kw_only=True, eq=False)
class SpooledStore(GdalStore):
    """A file whose blocks are too large to cache: decoded once, in order, into a temporary file.

    A file that `is_stream` can only be decoded from its start, so one handle must read all of it.
    """

    pieces: tuple[int, int]
    pieces_are_interleaved: bool
    is_stream: bool

    def decode(self, indexes: tuple[int, ...], box: Box) -> np.ndarray:
        if indexes == (MASK,):
            return super().decode(indexes, box)
        copy = scratch_copy(self.token, self.source, self._spool)
        cube = np.memmap(copy.path, self.dtype, "r", shape=(self.count, *self.shape))
        return np.asarray(cube[list(indexes), *box.within(self.box)])

    def _spool(self, path: Path) -> None:
        bands = tuple(range(self.count))
        groups = [bands] if self.pieces_are_interleaved else [(index,) for index in bands]
        work = [(indexes, box) for indexes in groups for box in cut_up(self.box, self.pieces, self.box)]
        with path.open("wb") as copy:
            for run in [work] if self.is_stream else [[piece] for piece in work]:
                with self._dataset(sum(self._nbytes(*piece) for piece in run)) as dataset:
                    for indexes, box in run:
                        for index in indexes:
                            self._write(copy, index, box, _read(dataset, (index,), box)[0])

    def _write(self, copy: IO[bytes], index: int, box: Box, values: np.ndarray) -> None:
        height, width = self.shape
        runs = values.reshape(1, -1) if box.shape[1] == width else values
        for row, run in enumerate(runs.astype(self.dtype, copy=False), box.top):
            copy.seek(((index * height + row) * width + box.left) * run.itemsize)
            copy.write(run.data)


def _read(dataset: DatasetReader, indexes: tuple[int, ...], box: Box) -> np.ndarray:
    if indexes == (MASK,):
        return dataset.read_masks([1], window=box.window)
    if len(set(dataset.dtypes)) > 1:  # a VRT of 16-bit bands and an 8-bit mask
        return np.stack([dataset.read(index + 1, window=box.window) for index in indexes])
    return dataset.read([index + 1 for index in indexes], window=box.window)
