"""Stored values that GDAL decodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from geoinfer.grid import Box
from geoinfer.scenes.pixels.handles import HANDLES
from geoinfer.scenes.pixels.location import Location
from geoinfer.scenes.pixels.scratch import scratch_copy
from geoinfer.scenes.pixels.store import MASK, Store

_SHRINK = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class GdalStore(Store):
    location: Location
    has_overviews: bool

    def decode(self, indexes: tuple[int, ...], box: Box) -> np.ndarray:
        nbytes = box.shape[0] * box.shape[1] * len(indexes) * np.dtype(self.dtype).itemsize
        with self._dataset(nbytes) as dataset:
            return _read(dataset, indexes, box)

    def glance(self, index: int, box: Box) -> np.ndarray | None:
        if not self.has_overviews or index == MASK:
            return None
        rows, columns = (-(-side // _SHRINK) for side in box.shape)
        with self._dataset(rows * columns * self.pixel_bytes) as dataset:
            return dataset.read(index + 1, window=box.window, out_shape=(rows, columns))

    @contextmanager
    def _dataset(self, nbytes: int) -> Iterator[DatasetReader]:
        with self.location.guard(), HANDLES.borrow(self.token, self._open, nbytes) as dataset:
            yield dataset

    def _open(self) -> DatasetReader:
        return self.location.open(self.token)


@dataclass(frozen=True, kw_only=True, eq=False)
class SpooledStore(GdalStore):
    """A large file that is one compressed stream: decoded once, in order, into a temporary file."""

    stream_rows: int
    stream_is_interleaved: bool

    def decode(self, indexes: tuple[int, ...], box: Box) -> np.ndarray:
        if indexes == (MASK,):
            return super().decode(indexes, box)
        copy = scratch_copy(self.token, self.source, self._spool)
        cube = np.memmap(copy.path, self.dtype, "r", shape=(self.count, *self.shape))
        return np.asarray(cube[(list(indexes), *box.within(self.box))])

    def _spool(self, path: Path) -> None:
        height, width = self.shape
        row_bytes = width * np.dtype(self.dtype).itemsize
        bands = tuple(range(self.count))
        with path.open("wb") as copy:
            for indexes in [bands] if self.stream_is_interleaved else [(index,) for index in bands]:
                with self._dataset(height * row_bytes * len(indexes)) as dataset:
                    for top in range(0, height, self.stream_rows):
                        rows = Box(top, 0, min(top + self.stream_rows, height), width)
                        for index in indexes:
                            copy.seek((index * height + top) * row_bytes)
                            copy.write(_read(dataset, (index,), rows).data)


def _read(dataset: DatasetReader, indexes: tuple[int, ...], box: Box) -> np.ndarray:
    if indexes == (MASK,):
        return dataset.read_masks([1], window=box.window)
    if len(set(dataset.dtypes)) > 1:  # a VRT of 16-bit bands and an 8-bit mask
        return np.stack([dataset.read(index + 1, window=box.window) for index in indexes])
    return dataset.read([index + 1 for index in indexes], window=box.window)
